#include "bridge/remote/collector.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bridge/remote/download.hpp"
#include "support/glob.hpp"

namespace bridge {
namespace {

std::string job_folder(const TrackedJob& job) {
  return job.folder(job.slots.back()->attempt);
}

std::string start_folder(const TrackedJob& job) {
  return job.work_folder(job.slots.back()->attempt) + "/" + job.spec.start_folder;
}

/// What the last task to end said that it left. Of tasks that ended in one second, any may be the last.
Events::Exit last_exit(const TrackedJob& job) {
  Events::Exit last;
  for (const auto& [task, slot] : job.latest) {
    if (slot == nullptr || !slot->evidence.events.exit) continue;
    const Events::Exit& exit = *slot->evidence.events.exit;
    if (exit.time > last.time) last = exit;
    if (exit.time != last.time) continue;
    last.result_count = std::min(last.result_count, exit.result_count);
    last.result_bytes = std::min(last.result_bytes, exit.result_bytes);
  }
  return last;
}

void download_results(RunLink& link, const TrackedJob& job, const Reply& reply, JobRecord& record) {
  link.cluster().check("collect the results", reply);
  for (const auto& [label, bytes] : reply.parts) {
    const auto [kind, name] = split_once(label, ' ');
    if (kind == "return" && contains_item(job.spec.returns, name)) record.returned[name] = bytes;
  }
  const auto files = parse_file_listing(reply.part("list"));
  const auto covers = [](const FetchGlob& fetch, const RemoteFile& file) {
    return glob_covers(fetch.glob, file.path);
  };
  for (const auto& file : files) {
    // The list is a file on the cluster, which the job could have written itself.
    if (std::ranges::none_of(job.spec.fetch, [&](const FetchGlob& fetch) { return covers(fetch, file); }) &&
        !any_glob_covers(job.spec.log_copies, file.path)) {
      check_fetch_target(job.spec.fetch_to, file.path);
      throw Error("refusing to fetch " + file.path + ": no --fetch names it", "name it with --fetch");
    }
  }
  const std::string source =
      reply.has_part("in_place") ? start_folder(job) : job_folder(job) + "/results/files";
  const auto content = reply.has_part("data_is_whole") ? std::optional(reply.part("data")) : std::nullopt;
  const auto failures = download_files(link, source, files, job.spec.fetch_to, content);
  for (const auto& file : files) {
    if (!failures.contains(file.path)) record.fetched.push_back(file.path);
  }
  std::ranges::sort(record.fetched);
  if (!failures.empty()) {
    const Error& first = failures.begin()->second;
    const std::string more = failures.size() > 1 ? fmt::format(" (and {} more)", failures.size() - 1) : "";
    throw Error(first.what() + more, first.hint());
  }
  if (reply.has_part("incomplete")) {
    throw Error("the login node does not see all that the job wrote",
                "'slurm-bridge fetch " + link.run_id() + "' looks again");
  }
  for (const auto& fetch : job.spec.fetch) {
    if (!fetch.required || record.state != State::succeeded) continue;
    if (std::ranges::none_of(files, [&](const RemoteFile& file) { return covers(fetch, file); })) {
      throw Error("the job wrote no file that matches '" + fetch.glob + "'",
                  "patterns start at the job's folder, and only files that it wrote count; --fetch-optional "
                  "allows none");
    }
  }
}

}  // namespace

std::optional<RunLink::Ticket> request_results(RunLink& link, const TrackedJob& job, Milliseconds patience) {
  const JobSpec& spec = job.spec;
  const bool has_started =
      std::ranges::any_of(job.slots, [](const Slot* slot) { return slot->evidence.events.starts > 0; });
  if (!has_started || (spec.fetch.empty() && spec.log_copies.empty() && spec.returns.empty()))
    return std::nullopt;
  const Events::Exit exit = last_exit(job);
  Strings command{"collect_results", job_folder(job), start_folder(job), std::to_string(exit.result_count),
                  std::to_string(exit.result_bytes),
                  // Network file systems may cache a folder's listing for a minute.
                  std::to_string(std::chrono::ceil<Seconds>(patience * 4).count())};
  for (const auto& fetch : spec.fetch) command.push_back(fetch.glob);
  return link.send(command);
}

bool receive_results(RunLink& link, const TrackedJob& job, const Reply& reply, JobRecord& record) {
  try {
    download_results(link, job, reply, record);
    return !reply.has_part("in_place");
  } catch (const LinkError&) {
    throw;
  } catch (const Error& error) {
    record.fetch_error = error.what();
    record.hint = error.hint();
  } catch (const fs::filesystem_error& error) {
    record.fetch_error = error.what();
  }
  if (!contains(record.hint, "--fetch-optional") && !contains(record.hint, link.run_id())) {
    record.hint += (record.hint.empty() ? "" : "; ") +
                   ("the results stay on the cluster for 'slurm-bridge fetch " + link.run_id() + "'");
  }
  record.exit_code = exit_bridge_failure;
  return false;
}

void release_folder(RunLink& link, const TrackedJob& job, const JobRecord& record, bool are_results_kept) {
  if (!record.fetch_error.empty() || job.slots.empty()) return;
  Strings command{"mark_fetched", job.key};
  const bool may_be_in_use = std::ranges::any_of(
      record.tasks, [](const TaskRecord& task) { return !task.successors || !task.successors->empty(); });
  if (record.succeeded() && are_results_kept && !may_be_in_use) command.push_back(job_folder(job) + "/work");
  link.defer("", link.send(command));
}

}  // namespace bridge
