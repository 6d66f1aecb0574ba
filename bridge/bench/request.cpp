#include "bridge/bench/request.hpp"

#include <algorithm>
#include <set>

#include "bridge/bench/against.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/shell.hpp"
#include "templates/templates.hpp"
#include "transfer/ssh/ssh_settings.hpp"

namespace bridge::bench {
namespace {

JobSpec finished_job(JobSpec job, const BenchRequest& request, const std::string& commit, const Site& site) {
  Provenance provenance = request.checkout.provenance;
  provenance.commit = commit;
  job.environment.merge(context_variables(provenance));
  job.image = job.image.empty() ? "" : resolve_image(request.config, job.image);
  return resolve_job(std::move(job), site);
}

JobSpec finished_cell_job(JobSpec job, const BenchRequest& request, const std::string& commit,
                          const Site& site) {
  job.options.merge(request.options);
  if (!job.options.get("job-name")) job.options.set("job-name", printable(request.suite.name));
  return finished_job(std::move(job), request, commit, site);
}

/// Takes in all that could change what a build makes.
std::string archive_name(const JobSpec& job, const Revision& revision, const Site& site) {
  // Outside git nothing says that the files are the same as last time.
  static const std::string this_start = random_hex(16);
  Strings parts{revision.commit.empty() ? this_start : revision.commit,
                revision.changes,
                job.start_folder,
                job.image,
                job.prepare,
                site.setup};
  for (const Strings& list : {job.command, job.setup, job.modules, job.options.arguments()})
    parts.push_back(shell_join(list));
  for (const auto& [name, value] : job.environment) append(parts, {name, value});
  return "build-" + sha256_hex(shell_join(parts)).substr(0, 24) + ".tar";
}

/// Where the build gets an allocation of its own, the plan is left with unpacking its outputs.
void split_off_build(CellPlan& plan, const BenchRequest& request, const Revision& revision, const Site& site,
                     std::vector<Build>& builds) {
  if (!plan.build_options) return;
  plan.job.setup.emplace_back("use_builds");
  JobSpec job = plan.job;
  job.options = slurm::Options();
  if (const auto account = slurm::Options(plan.job.options).merge(request.options).get("account"))
    job.options.set("account", account);
  job.options.merge(*plan.build_options);
  job.health_check.clear();
  job.kept_workspace.clear();
  job.start_folder = request.checkout.subfolder();
  job.script = template_text("bench/build.sh");
  job.script_is_generated = true;
  job.command = {plan.build};
  append(job.command, plan.build_outputs);
  const std::string archive = archive_name(job, revision, site);
  job.command.insert(job.command.begin(), archive);
  job.name = archive.substr(0, std::string_view("build-").size() + 10);
  if (!job.options.get("job-name")) job.options.set("job-name", printable(request.suite.name) + "-build");
  Build& build = builds.emplace_back();
  build.archive = archive;
  build.commit = revision.commit;
  build.job = finished_job(std::move(job), request, revision.commit, site);
  plan.build = "tar -xmf \"$BENCH_BUILDS/" + archive + "\"";
}

}  // namespace

CellJob job_for_cell(const BenchRequest& request, const Cell& cell, const Revision& revision,
                     const Site& site) {
  CellJob result;
  CellPlan plan = plan_cell(request.suite, cell, revision.commit);
  split_off_build(plan, request, revision, site, result.builds);
  result.job = finished_cell_job(measuring_job(std::move(plan), request.checkout.subfolder()), request,
                                 revision.commit, site);
  return result;
}

CellJob job_for_pair(const BenchRequest& request, const Cell& cell, const Revision& base,
                     const Revision& next, const std::string& program, const Site& site) {
  CellJob result;
  CellPlan base_plan = plan_cell(request.suite, cell, base.commit);
  CellPlan next_plan = plan_cell(request.suite, cell, next.commit);
  split_off_build(base_plan, request, base, site, result.builds);
  split_off_build(next_plan, request, next, site, result.builds);
  JobSpec job = alternating_job(base_plan, std::move(next_plan), request.checkout.subfolder(),
                                request.suite.rounds, program);
  result.job = finished_cell_job(std::move(job), request, next.commit, site);
  return result;
}

std::shared_ptr<const Stage> stage_work_tree(const BenchRequest& request, const Site& site) {
  std::vector<fs::path> left_out = key_files(site.endpoint);
  left_out.push_back(request.out);
  if (const auto& publish = request.suite.publish)
    std::ranges::copy(publish->options.own_files(), std::back_inserter(left_out));
  return request.checkout.stage(request.suite.include, left_out);
}

RunRequest run_request_for(const BenchRequest& request, const std::string& run_id) {
  RunRequest run = request.run;
  run.run_id = run_id;
  run.kind = "bench";
  run.provenance = request.checkout.provenance;
  run.max_parallel = request.suite.max_parallel;
  run.owns_joined_run = true;
  return run;
}

std::map<std::string, CellJob> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const std::string& changes, const Site& site) {
  constexpr std::size_t most_named_singly = 16;
  const Revision work_tree{request.checkout.provenance.commit, changes};
  const Revision base{request.base_commit, ""};
  std::map<std::string, CellJob> jobs;
  std::set<std::optional<std::string>> names;
  for (const auto& cell : cells) {
    jobs[cell.label] = base.commit.empty()
                           ? job_for_cell(request, cell, work_tree, site)
                           : job_for_pair(request, cell, base, work_tree, "bench/against.sh", site);
    names.insert(jobs[cell.label].job.options.get("job-name"));
  }
  if (names.size() <= most_named_singly) return jobs;
  // The tasks of an array have one name.
  log::info("so that they can go as arrays, the jobs of this large suite are all called {}",
            request.suite.name);
  for (auto& [label, cell] : jobs) cell.job.options.set("job-name", printable(request.suite.name));
  return jobs;
}

std::string without_user(const std::string& address) {
  return address.substr(address.rfind('@') + 1);
}

}  // namespace bridge::bench
