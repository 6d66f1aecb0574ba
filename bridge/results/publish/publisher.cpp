#include "bridge/results/publish/publisher.hpp"

#include <algorithm>

#include "bridge/results/conclusions.hpp"
#include "bridge/results/publish/index_rebuild.hpp"
#include "bridge/results/publish/server_lock.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "transfer/ssh/ssh_settings.hpp"

namespace bridge::results {
namespace {

/// A path in the outbox has a random part, and only the holder of its lock sends it.
Upload from_outbox(const fs::path& source, const std::string& name, const std::string& staging = {}) {
  return {source, name, source, staging, true};
}

/// The "latest" copies to renew: one for each series whose newest successful result is in the backlog.
std::vector<Upload> latest_copies_to_send(Index index, const Backlog& backlog, const std::string& staging) {
  index.merge(backlog.index);
  std::map<std::string, IndexEntry> newest;
  for (const auto& entry : index.ordered()) {
    if (!entry.series.empty() && entry.failure.empty()) newest[entry.series] = entry;
  }
  std::vector<Upload> latest_copies;
  for (const auto& [series, entry] : newest) {
    const IndexEntry* ours = backlog.index.find(entry);
    if (ours != nullptr && ours->file == entry.file && !index.has_newer(*ours))
      latest_copies.push_back(from_outbox(backlog.sources.at(entry.file), series, staging));
  }
  return latest_copies;
}

Strings names_of(const std::vector<Upload>& uploads) {
  Strings names;
  for (const auto& upload : uploads) names.push_back(upload.name);
  return names;
}

void write_index(FileServer& server, const Index& index, const std::string& retry_key,
                 const std::string& staging) {
  const TemporaryFolder scratch;
  index.save(scratch.path() / index_file_name);
  server.put({{scratch.path() / index_file_name, index_file_name, retry_key, staging}});
}

}  // namespace

std::vector<fs::path> PublishOptions::own_files() const {
  if (to.host.empty()) return {to.folder};
  Endpoint server = credentials;
  server.host = to.host;
  return key_files(server);
}

Publisher::Publisher(PublishOptions options)
    : options_(std::move(options)),
      outbox_(state_folder() / "outbox" / sha256_hex(options_.to.description()).substr(0, 16)),
      link_(options_.to, options_.credentials, options_.via) {}

void Publisher::enqueue(const std::vector<Publication>& publications, const Index& known) {
  outbox_.add(publications, known, options_.gzip);
}

std::optional<Index> Publisher::read_index(FileServer& server) {
  if (write_only_) return std::nullopt;
  const TemporaryFolder scratch;
  try {
    server.get({index_file_name}, scratch.path());
  } catch (const WriteOnlyServer& refusal) {
    log::warn("{}: no index is kept there, and 'latest' is what came last", refusal.what());
    write_only_ = true;
    return std::nullopt;
  }
  return Index::load(scratch.path() / index_file_name, options_.to.description() + "/" + index_file_name);
}

Strings Publisher::send_files(const Backlog& backlog) {
  // Reading the index first refuses a newer format before anything is written.
  Index index;
  link_.use([&](FileServer& server) { index = read_index(server).value_or(Index()); });

  // A broken link repeats one group only.
  constexpr std::uint64_t group_bytes = 16 << 20;
  std::vector<std::vector<Upload>> groups(1);
  std::uint64_t bytes = 0;
  for (const auto& entry : backlog.index.ordered()) {
    if (entry.file.empty() || index.has_newer(entry)) continue;
    const fs::path& source = backlog.sources.at(entry.file);
    bytes += fs::file_size(source);
    if (bytes > group_bytes && !groups.back().empty()) {
      groups.emplace_back();
      bytes = fs::file_size(source);
    }
    groups.back().push_back(from_outbox(source, entry.file));
  }
  Strings names;
  for (const auto& group : groups) {
    link_.use([&](FileServer& server) { server.put(group); });
    append(names, names_of(group));
  }
  return names;
}

Strings Publisher::update_index(FileServer& server, const Backlog& backlog, const std::string& staging) {
  constexpr int most_rewrites = 10;
  const bool is_locked = !staging.empty();
  std::vector<Upload> latest_copies;
  for (int rewrites = 0; rewrites < most_rewrites; ++rewrites) {
    auto index = read_index(server);
    const auto is_listed = [&](const IndexEntry& entry) { return index->covers(entry); };
    const auto is_recorded = [&](const Decision& decision) { return index->has_decision(decision.id); };
    if (rewrites > 0 && index && std::ranges::all_of(backlog.index.ordered(), is_listed) &&
        std::ranges::all_of(backlog.index.all_decisions(), is_recorded))
      break;
    latest_copies = latest_copies_to_send(index.value_or(Index()), backlog, staging);
    server.put(latest_copies);
    // Sending the copies can take long, and without a lock another publisher may have written meanwhile.
    if (!is_locked && !latest_copies.empty()) index = read_index(server);
    if (!index) break;
    index->merge(backlog.index);
    write_index(server, *index, backlog.batches[0], staging);
    if (is_locked) break;
    // Another publisher may have read the index before this write; look again after its own.
    pause_for(random_pause(500));
  }
  return names_of(latest_copies);
}

Strings Publisher::flush() {
  const FileLock outbox_lock = outbox_.locked();
  const Backlog backlog = outbox_.backlog();
  if (backlog.batches.empty()) return {};
  Strings names;
  Strings latest_copies;
  try {
    names = send_files(backlog);
    ServerLock lock(backlog.batches[0].filename());
    link_.use([&](FileServer& server) {
      const auto update = [&](const std::string& staging) {
        latest_copies = update_index(server, backlog, staging);
      };
      write_only_ ? update({}) : lock.hold(server, update);
    });
  } catch (const Error& error) {
    link_.close();
    throw Error(error.what(), fmt::format("{}. The results are kept in {}, and go with the next run",
                                          error.hint(), outbox_.folder().string()));
  }
  outbox_.remove(backlog);
  append(names, latest_copies);
  return names;
}

void Publisher::put(Upload upload) {
  upload.retry_key = random_hex(16);
  link_.use([&](FileServer& server) { server.put({upload}); });
}

void Publisher::exchange_conclusions(const fs::path& folder) {
  const TemporaryFolder scratch;
  link_.use([&](FileServer& server) {
    try {
      server.get({conclusions_file_name}, scratch.path());
    } catch (const WriteOnlyServer& refusal) {
      log::debug("{}", refusal.what());
    }
  });
  Conclusions::update(folder, [&](Conclusions& own) { own.merge(Conclusions::load(scratch.path())); });
  put({folder / conclusions_file_name, conclusions_file_name});
}

Index Publisher::fetch_missing(const Index& local, const fs::path& folder) {
  Index missing;
  link_.use([&](FileServer& server) {
    missing = read_index(server).value_or(Index());
    Strings names;
    if (!write_only_) server.get({conclusions_file_name}, folder);
    for (const auto& entry : missing.ordered()) {
      if (local.covers(entry)) {
        missing.remove(entry);
      } else if (!entry.file.empty() && !fs::exists(folder / entry.file)) {
        names.push_back(entry.file);
      }
    }
    if (!names.empty()) server.get(names, folder);
  });
  // An idle login would not outlast the jobs that come next.
  link_.close();
  return missing;
}

std::size_t Publisher::rebuild_index(const fs::path& repository) {
  Index index;
  const auto rebuild = [&](FileServer& server, const std::string& staging) {
    Index known;
    try {
      known = read_index(server).value_or(Index());
    } catch (const DamagedIndex& damage) {
      log::warn("{}", damage.what());
    }
    const auto files = write_only_ ? std::nullopt : server.list(".");
    if (!files)
      throw Error(options_.to.description() + " does not let its files be listed",
                  "run this on the server, with its folder as --to");
    index = index_of_files(*files, known, repository);
    write_index(server, index, {}, staging);
  };
  ServerLock lock(random_hex(16));
  link_.use([&](FileServer& server) {
    lock.hold(server, [&](const std::string& staging) { rebuild(server, staging); });
  });
  return index.ordered().size();
}

}  // namespace bridge::results
