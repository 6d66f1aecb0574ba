#include "bridge/serve/github/jobs.hpp"

#include <algorithm>

#include "bridge/serve/fields.hpp"

namespace bridge::serve {
namespace {

constexpr const char* read_actions = "Actions: read";

/// GitHub gives a job to any runner in reach that has its labels, in any order and case.
std::string pool_of(const std::string& scope, const Strings& labels) {
  std::set<std::string> names;
  for (const auto& label : labels) names.insert(to_lower(label));
  return scope + " " + dump_json(names, -1);
}

}  // namespace

std::string runner_scope(const GitHubSettings& settings, const std::string& repository) {
  return settings.organization.empty() ? "/repos/" + repository : "/orgs/" + settings.organization;
}

std::string forbidden_fork(const Json& run, const Strings& allowed) {
  const std::string head = text_at(field_at(run, "head_repository"), "full_name");
  // A deleted fork has no name, and must not pass for the repository itself.
  if (head.empty()) return "one that GitHub does not name";
  if (to_lower(head) == to_lower(text_at(field_at(run, "repository"), "full_name"))) return "";
  // The actor alone could be a maintainer who has labelled or reopened a stranger's pull request.
  const std::string actor = text_at(field_at(run, "actor"), "login");
  if (is_allowed(allowed, split_once(head, '/').first) && is_allowed(allowed, actor)) return "";
  return head + ", started by " + actor;
}

GitHubJobs::GitHubJobs(GitHubApi& api, const GitHubSettings& settings, Problems& problems)
    : api_(api), settings_(settings), problems_(problems) {
  Strings watched;
  problems_.attempt([&] { watched = repositories(); });
  for (const auto& repository : watched) {
    backlog.sources.insert(repository);
    problems_.attempt([&] {
      if (read_repository(repository)) backlog.complete_sources.insert(repository);
    });
  }
  // Ids grow with time.
  std::ranges::sort(backlog.jobs, {}, [](const CiJob& job) { return std::pair(job.id.size(), job.id); });
}

Strings GitHubJobs::repositories() {
  std::set<std::string> names;
  for (const auto& name : settings_.repositories) names.insert(to_lower(name));
  if (!names.empty()) return {names.begin(), names.end()};
  const GitHubRequest request{"/orgs/" + settings_.organization, "/repos", "list the repositories",
                              "Metadata: read"};
  for (const auto& item : api_.list(request, "")) {
    const std::string name = text_at(item, "name");
    if (name.empty() || name.find_first_of("/?#% \r\n") != std::string::npos)
      problems_.report(api_.client().malformed("repository"));
    else if (!flag_at(item, "archived") && !flag_at(item, "disabled"))
      names.insert(to_lower(settings_.organization + "/" + name));
  }
  return {names.begin(), names.end()};
}

bool GitHubJobs::read_repository(const std::string& repository) {
  std::map<std::string, Json> runs;
  // A run that waits for an approval or a concurrency group may have other jobs that are queued.
  for (const std::string status : {"pending", "waiting", "queued", "in_progress"}) {
    const GitHubRequest request{"/repos/" + repository, "/actions/runs?status=" + status,
                                "list the workflow runs", read_actions};
    for (auto& run : api_.list(request, "workflow_runs")) {
      const std::string id = id_of(run);
      runs[id] = std::move(run);
    }
  }
  bool is_complete = true;
  for (const auto& run : runs) {
    if (!problems_.attempt([&] { is_complete &= read_run(repository, run.second); })) is_complete = false;
  }
  return is_complete;
}

bool GitHubJobs::read_run(const std::string& repository, const Json& run) {
  if (id_of(run).empty() || text_at(field_at(run, "repository"), "full_name").empty())
    throw api_.client().malformed("workflow run of " + repository);
  const GitHubRequest request{"/repos/" + repository, "/actions/runs/" + id_of(run) + "/jobs",
                              "list the jobs of run " + id_of(run), read_actions};
  bool is_complete = true;
  for (const auto& job : api_.list(request, "jobs"))
    is_complete &= problems_.attempt([&] { read_job(repository, run, job); });
  return is_complete;
}

void GitHubJobs::read_job(const std::string& repository, const Json& run, const Json& job) {
  const std::string id = id_of(job);
  const std::string status = text_at(job, "status");
  const auto labels = texts_at(job, "labels");
  if (id.empty() || status.empty() || (status == "queued" && !labels))
    throw api_.client().malformed("job in run " + id_of(run) + " of " + repository);
  const std::string fork = forbidden_fork(run, settings_.allow_forks);
  const std::string runner = text_at(job, "runner_name");
  if (status != "completed") open_jobs[id_of(run)].insert(id);
  if (!runner.empty() && status != "queued") used_runners[runner] = !fork.empty();
  if (status != "queued" || labels->empty() || !backlog.queued_ids.insert(id).second) return;

  Origin& origin = origins[id];
  origin.run_id = id_of(run);
  origin.run_attempt = number_at(run, "run_attempt");
  origin.commit = text_at(run, "head_sha");
  origin.name = text_at(job, "name");
  origin.url = text_at(job, "html_url");
  CiJob& queued = backlog.jobs.emplace_back();
  queued.id = id;
  queued.source = repository;
  queued.title = short_line(repository + " " + origin.name, 200);
  queued.day = day_of(text_at(job, "created_at"));
  queued.labels = *labels;
  queued.pool = pool_of(to_lower(runner_scope(settings_, repository)), *labels);
  queued.fork = fork;
}

}  // namespace bridge::serve
