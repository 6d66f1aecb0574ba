#include "bridge/results/publisher.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "bridge/results/gzip.hpp"
#include "support/hash.hpp"
#include "support/lock.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "transfer/ssh_settings.hpp"

namespace bridge::results {
namespace {

constexpr const char* server_lock_name = ".slurm-bridge-lock";

Milliseconds random_pause(unsigned least) {
  return Milliseconds(least + std::random_device()() % least);
}

/// Keeps other publishers from the index, where the protocol can. A lock that stays is a dead publisher's.
bool lock_server(FileServer& server) {
  const auto deadline = Clock::now() + silence_limit();
  auto claim = server.claim(server_lock_name);
  for (; claim == FileServer::Claim::taken && Clock::now() < deadline;
       claim = server.claim(server_lock_name)) {
    pause_for(random_pause(100));
  }
  return claim != FileServer::Claim::unsupported;
}

/// A path in the outbox has a random part, and only the holder of its lock sends it.
Upload from_outbox(const fs::path& source, const std::string& name) {
  return {source, name, source};
}

bool is_superseded(const IndexEntry& entry, const Index& index) {
  const IndexEntry* known = index.find(entry);
  return known != nullptr && known->measured_at > entry.measured_at;
}

/// The twins that are due: those whose series has its newest whole result among `sources`.
std::vector<Upload> due_twins(const Index& index, const Index& batch,
                              const std::map<std::string, fs::path>& sources) {
  std::map<std::string, IndexEntry> newest;
  for (const auto& entry : index.ordered()) {
    if (!entry.series.empty() && entry.failure.empty()) newest[entry.series] = entry;
  }
  std::vector<Upload> twins;
  for (const auto& [series, entry] : newest) {
    const IndexEntry* ours = batch.find(entry);
    if (ours != nullptr && ours->file == entry.file && !is_superseded(*ours, index))
      twins.push_back(from_outbox(sources.at(entry.file), series));
  }
  return twins;
}

std::vector<fs::path> batches_in(const fs::path& outbox) {
  std::set<fs::path> batches;
  std::error_code absent;
  for (const auto& item : fs::directory_iterator(outbox, absent)) {
    if (fs::exists(item.path() / index_file_name)) batches.insert(item.path());
  }
  return {batches.begin(), batches.end()};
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
      outbox_(state_folder() / "outbox" / sha256_hex(options_.to.description()).substr(0, 16)) {}

FileServer& Publisher::server() {
  if (!server_) server_ = open_file_server(options_.to, options_.credentials, options_.via);
  return *server_;
}

void Publisher::enqueue(const std::vector<Publication>& publications, const Index& known) {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const fs::path folder = outbox_ / fmt::format("{:020}-{}", now, random_hex(6));
  Index batch;
  try {
    for (auto [source, entry] : publications) {
      if (printable(entry.file) != entry.file || entry.file == index_file_name) {
        throw Error("a file cannot be published as '" + entry.file + "'", "rename it");
      }
      const bool packs = options_.gzip && !entry.file.empty() && !entry.file.ends_with(".gz");
      if (packs) entry.file += ".gz";
      if (packs && !entry.series.empty()) entry.series += ".gz";
      if (batch.find(entry) != nullptr)
        throw Error("two files would be published as " + entry.file, "rename one");
      const fs::path copy = folder / entry.file;
      create_folders(copy.parent_path());
      if (!entry.file.empty()) (packs ? gzip_file : copy_whole)(source, copy);
      if (const Commit* commit = known.find_commit(entry.commit)) batch.add(*commit);
      batch.add(std::move(entry));
    }
    batch.save(folder / index_file_name);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
}

bool Publisher::has_backlog() const {
  return !batches_in(outbox_).empty();
}

std::optional<Index> Publisher::server_index() {
  if (write_only_) return std::nullopt;
  const TemporaryFolder scratch;
  try {
    server().get({index_file_name}, scratch.path());
  } catch (const WriteOnlyServer& refusal) {
    log::warn("{}: no index is kept there, and 'latest' is what came last", refusal.what());
    write_only_ = true;
    return std::nullopt;
  }
  return Index::load(scratch.path() / index_file_name, options_.to.description() + "/" + index_file_name);
}

Strings Publisher::send(const Index& batch, const std::map<std::string, fs::path>& sources) {
  // Reading the index first refuses a newer format before anything is written.
  Index index = server_index().value_or(Index());
  std::vector<Upload> files;
  for (const auto& entry : batch.ordered()) {
    if (!entry.file.empty() && !is_superseded(entry, index))
      files.push_back(from_outbox(sources.at(entry.file), entry.file));
  }
  server().put(files);

  const bool locked = lock_server(server());
  std::vector<Upload> twins;
  const TemporaryFolder scratch;
  constexpr int most_rewrites = 10;
  for (int rewrites = 0; rewrites < most_rewrites; ++rewrites) {
    const auto current = server_index();
    const auto is_listed = [&](const IndexEntry& entry) { return current->covers(entry); };
    if (rewrites > 0 && std::ranges::all_of(batch.ordered(), is_listed)) break;
    index = current.value_or(Index());
    index.merge(batch);
    twins = due_twins(index, batch, sources);
    server().put(twins);
    if (!current) break;
    index.save(scratch.path() / index_file_name);
    server().put({{scratch.path() / index_file_name, index_file_name}});
    if (locked) break;
    // With no lock, another publisher may have read the index before this write; look again after its own.
    pause_for(random_pause(500));
  }
  if (locked) server().release(server_lock_name);

  Strings names;
  for (const auto* uploads : {&files, &twins}) {
    for (const auto& upload : *uploads) names.push_back(upload.name);
  }
  return names;
}

Strings Publisher::flush() {
  FileLock lock(outbox_ / ".lock");
  lock.acquire();
  const auto batches = batches_in(outbox_);
  if (batches.empty()) return {};
  Index all;
  std::map<std::string, fs::path> sources;
  for (const auto& folder : batches) {
    const Index batch = Index::load(folder / index_file_name);
    for (const auto& entry : batch.ordered()) {
      if (!is_superseded(entry, all)) sources[entry.file] = folder / entry.file;
    }
    all.merge(batch);
  }
  Strings names;
  try {
    names = send(all, sources);
  } catch (const Error& error) {
    server_.reset();
    throw Error(error.what(), fmt::format("{}. The results are kept in {}, and go with the next run",
                                          error.hint(), outbox_.string()));
  }
  for (const auto& folder : batches) {
    fs::remove(folder / index_file_name);
    fs::remove_all(folder);
  }
  return names;
}

void Publisher::put(const Upload& upload) {
  server().put({upload});
}

Index Publisher::fetch_missing(const Index& local, const fs::path& folder) {
  Index missing = server_index().value_or(Index());
  Strings names;
  for (const auto& entry : missing.ordered()) {
    if (local.covers(entry)) {
      missing.remove(entry);
    } else if (!entry.file.empty()) {
      names.push_back(entry.file);
    }
  }
  if (!names.empty()) server().get(names, folder);
  // An idle login would not outlast the jobs that come next.
  server_.reset();
  return missing;
}

}  // namespace bridge::results
