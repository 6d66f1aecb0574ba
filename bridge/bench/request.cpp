#include "bridge/bench/request.hpp"

#include <set>

#include "bridge/bench/against.hpp"
#include "support/log.hpp"

namespace bridge::bench {
namespace {

JobSpec job_for_cell(const BenchRequest& request, const Cell& cell, const Site& site) {
  const Suite& suite = request.suite;
  const std::string subfolder = request.checkout.subfolder();
  CellPlan plan = plan_cell(suite, cell, request.checkout.provenance.commit);
  JobSpec job = request.base_commit.empty() ? measuring_job(std::move(plan), subfolder)
                                            : alternating_job(plan_cell(suite, cell, request.base_commit),
                                                              std::move(plan), subfolder, suite.rounds);
  job.options.merge(request.options);
  if (!job.options.get("job-name")) job.options.set("job-name", printable(suite.name));
  job.environment.merge(context_variables(request.checkout.provenance));
  job.image = job.image.empty() ? "" : resolve_image(request.config, job.image);
  return resolve_job(std::move(job), site);
}

}  // namespace

std::map<std::string, JobSpec> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const Site& site) {
  constexpr std::size_t most_named_singly = 16;
  std::map<std::string, JobSpec> jobs;
  std::set<std::optional<std::string>> names;
  for (const auto& cell : cells)
    names.insert((jobs[cell.label] = job_for_cell(request, cell, site)).options.get("job-name"));
  if (names.size() <= most_named_singly) return jobs;
  // The tasks of an array have one name.
  log::info("so that they can go as arrays, the jobs of this large suite are all called {}",
            request.suite.name);
  for (auto& [label, job] : jobs) job.options.set("job-name", printable(request.suite.name));
  return jobs;
}

std::string without_user(const std::string& address) {
  return address.substr(address.rfind('@') + 1);
}

}  // namespace bridge::bench
