#include "bridge/ci/run/statuses.hpp"

#include <algorithm>

#include "bridge/ci/model/repositories.hpp"
#include "bridge/git/repository.hpp"
#include "support/http.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge::ci {
namespace {

/// GitHub's limits.
constexpr std::size_t longest_description = 140;
constexpr std::size_t longest_status_name = 255;
constexpr int tries_of_status = 3;

std::string shortened_for_status(const std::string& text, std::size_t most) {
  std::string line = printable(log::mask(text));
  if (line.size() <= most) return line;
  std::size_t end = most - 3;
  while ((static_cast<unsigned char>(line[end]) & 0xc0U) == 0x80U) --end;
  return line.substr(0, end) + "...";
}

}  // namespace

std::unique_ptr<CommitStatuses> CommitStatuses::make(const std::string& pipeline, const Expr& context) {
  const bool is_buildkite = context["BUILDKITE"].truthy();
  std::string repository = context["repository"].to_text();
  if (is_buildkite) {
    repository =
        env_value("GITHUB_REPOSITORY")
            .value_or(split_once(bare_repository_url(context["BUILDKITE_REPO"].to_text()), '/').second);
  }
  // A pull request shows the statuses of its head, and not those of the merge commit that is run.
  std::string commit = context["event"]["pull_request"]["head"]["sha"].to_text();
  if (commit.empty()) commit = context[is_buildkite ? "BUILDKITE_COMMIT" : "sha"].to_text();
  const auto token = env_value("GITHUB_TOKEN");
  try {
    if (!token) throw Error("GITHUB_TOKEN is not set");
    if (!looks_like_commit(commit)) throw Error("there is no commit");
    repository_url(repository);  // Refuses a bad name.
  } catch (const Error& error) {
    log::warn("no commit status is set: {}", error.what());
    return nullptr;
  }
  log::add_secret(*token);
  std::string api = env_value("GITHUB_API_URL").value_or("https://api.github.com");
  if (api.ends_with('/')) api.pop_back();
  return std::make_unique<CommitStatuses>(api + "/repos/" + repository + "/statuses/" + commit,
                                          std::string(trim(*token)), pipeline + " / ",
                                          detect_provenance(".").url);
}

CommitStatuses::CommitStatuses(std::string url, std::string token, std::string prefix, std::string page)
    : url_(std::move(url)), token_(std::move(token)), prefix_(std::move(prefix)), page_(std::move(page)) {
  sender_ = std::thread([this] { send_all(); });
}

CommitStatuses::~CommitStatuses() {
  {
    const std::scoped_lock lock(mutex_);
    deadline_ = Clock::now() + (interrupt_signal() != 0 ? Seconds(2) : Seconds(30));
  }
  changed_.notify_all();
  sender_.join();
}

void CommitStatuses::show(const std::string& job, const JobRecord& allocation) {
  const bool runs = allocation.state != State::pending;
  const std::string id = allocation.job_id.empty() ? "" : " as job " + allocation.job_id;
  const std::string nodes = allocation.nodes.empty() ? "" : " on " + join(allocation.nodes, ", ");
  const std::string why =
      allocation.job_id.empty() || allocation.reason.empty() ? "" : ": " + allocation.reason;
  enqueue({job, "pending", runs ? "Running" + id + nodes : "Queued" + id + why});
}

void CommitStatuses::show(const JobResult& job) {
  if (job.result == "success") {
    enqueue(
        {job.name, "success", job.reused_from.empty() ? "Passed" : "Passed in the run " + job.reused_from});
  } else if (job.result == "failure") {
    enqueue({job.name, job.is_fault ? "error" : "failure",
             (job.tolerated ? "Failed, which is allowed: " : "Failed: ") + job.reason});
  } else if (job.result == "cancelled") {
    enqueue({job.name, "error", "Cancelled: " + job.reason});
  }
}

void CommitStatuses::enqueue(Status status) {
  if (latest_[status.job] == status) return;
  const std::string job = status.job;
  latest_[job] = status;
  status.job = shortened_for_status(prefix_ + job, longest_status_name);
  status.description = shortened_for_status(status.description, longest_description);
  const std::scoped_lock lock(mutex_);
  std::erase_if(unsent_, [&](const Status& earlier) { return earlier.job == status.job; });
  unsent_.push_back(std::move(status));
  changed_.notify_all();
}

std::optional<Milliseconds> CommitStatuses::send(const Status& status, bool is_last_try) {
  Json body;
  body["state"] = status.state;
  body["context"] = status.job;
  body["description"] = status.description;
  if (page_.starts_with("http")) body["target_url"] = page_;
  HttpResponse response;
  try {
    response = http_request("POST", url_,
                            {"Authorization: Bearer " + token_, "Accept: application/vnd.github+json",
                             "Content-Type: application/json", "User-Agent: slurm-bridge"},
                            dump_json(body, -1));
  } catch (const std::exception& error) {
    response.body = error.what();
  }
  if (response.status / 100 == 2) return std::nullopt;
  const auto wait = response.rate_limit_wait();
  if (!is_last_try && (wait || response.is_passing_fault()))
    return wait ? Milliseconds(*wait) : Milliseconds(500);
  if (!std::exchange(has_warned_, true)) {
    log::warn("cannot set a commit status: {}{}",
              response.status == 0 ? response.body : "GitHub answers " + std::to_string(response.status),
              response.status == 403 || response.status == 404 ? "; the token needs 'statuses: write'" : "");
  }
  return std::nullopt;
}

void CommitStatuses::send_all() {
  leave_signals_to_main_thread();
  std::unique_lock lock(mutex_);
  const auto is_past_deadline = [this](Clock::time_point time) { return deadline_ && time > *deadline_; };
  while (!is_past_deadline(Clock::now())) {
    changed_.wait(lock, [this] { return !unsent_.empty() || deadline_; });
    if (unsent_.empty()) return;
    const Status status = unsent_.front();
    unsent_.pop_front();
    for (int tries = 1;; ++tries) {
      lock.unlock();
      const auto pause = send(status, tries == tries_of_status || has_warned_);
      lock.lock();
      if (!pause) break;
      const auto again = Clock::now() + *pause;
      if (!changed_.wait_until(lock, again, [&] { return is_past_deadline(again); })) continue;
      return log::warn("not every commit status has been set: GitHub asks for a pause");
    }
  }
  if (!unsent_.empty()) log::warn("not every commit status has been set");
}

}  // namespace bridge::ci
