#include "bridge/results/index.hpp"

#include <algorithm>
#include <set>

#include "bridge/git/repository.hpp"
#include "support/error.hpp"
#include "support/format_version.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge::results {
namespace {

/// An index without decisions is written as version 1, which release 0.1.0 can read. That release would drop
/// them.
constexpr int index_format_version = 2;
constexpr std::size_t ancestor_digits = 12;

std::string key_of(const IndexEntry& entry) {
  return entry.file.empty() ? "/" + entry.suite + "/" + entry.system + "/" + entry.commit + "/" + entry.site
                            : without_gz(entry.file);
}

/// Calls `visit` with the name and the place of each field.
template <typename Entry, typename Visit>
void for_each_field(Entry& entry, const Visit& visit) {
  visit("file", entry.file);
  visit("series", entry.series);
  visit("commit", entry.commit);
  visit("suite", entry.suite);
  visit("system", entry.system);
  visit("cell", entry.cell);
  visit("run_id", entry.run_id);
  visit("job_id", entry.job_id);
  visit("node", entry.node);
  visit("gpu", entry.gpu);
  visit("driver", entry.driver);
  visit("slurm_options", entry.slurm_options);
  visit("measured_at", entry.measured_at);
  visit("failure", entry.failure);
  visit("opaque", entry.opaque);
  visit("site", entry.site);
  visit("uncommitted", entry.uncommitted);
  visit("machine", entry.machine);
  visit("log_end", entry.log_end);
}

/// Sorts a commit after its ancestors: the latest time among it and them, then the number of ancestors that
/// share that time.
using Rank = std::pair<UnixTime, std::size_t>;

std::map<std::string, Rank> rank_commits(const std::map<std::string, Commit>& commits) {
  std::map<std::string, Rank> ranks;
  std::set<std::string> opened;
  const auto by_prefix = [&](const std::string& prefix) {
    const auto found = commits.lower_bound(prefix);
    return found != commits.end() && found->first.starts_with(prefix) ? &found->second : nullptr;
  };
  std::vector<const Commit*> stack;
  stack.reserve(commits.size());
  for (const auto& [id, commit] : commits) stack.push_back(&commit);
  while (!stack.empty()) {
    const Commit* commit = stack.back();
    const bool first_visit = opened.insert(commit->id).second;
    Rank rank{commit->time, 0};
    for (const auto& prefix : commit->ancestors) {
      const Commit* ancestor = by_prefix(prefix);
      if (ancestor == nullptr) continue;
      if (!opened.contains(ancestor->id)) stack.push_back(ancestor);
      if (const auto known = ranks.find(ancestor->id); known != ranks.end())
        rank = std::max(rank, {known->second.first, known->second.second + 1});
    }
    if (first_visit) continue;
    ranks.try_emplace(commit->id, rank);
    stack.pop_back();
  }
  return ranks;
}

}  // namespace

std::string without_gz(const std::string& name) {
  return name.ends_with(".gz") ? name.substr(0, name.size() - 3) : name;
}

std::map<std::string, std::string> first_sites(const std::vector<IndexEntry>& entries) {
  std::map<std::string, std::string> sites;
  std::map<std::string, UnixTime> times;
  std::set<std::string> with_plain_names;
  for (const auto& entry : entries) {
    if (!entry.site.empty() && !entry.file.empty() && !entry.file.starts_with("sites/"))
      with_plain_names.insert(entry.suite);
  }
  for (const auto& entry : entries) {
    // A site that has stored its results a moment later may have measured them in the same second.
    if (entry.file.starts_with("sites/") && with_plain_names.contains(entry.suite)) continue;
    if (entry.site.empty() || (times.contains(entry.suite) && times[entry.suite] <= entry.measured_at))
      continue;
    sites[entry.suite] = entry.site;
    times[entry.suite] = entry.measured_at;
  }
  return sites;
}

Strings visible_files(const fs::path& folder) {
  Strings names;
  for (auto item = fs::recursive_directory_iterator(folder); item != fs::recursive_directory_iterator();
       ++item) {
    const std::string name = item->path().filename();
    if (name.starts_with('.')) {
      item.disable_recursion_pending();
    } else if (item->is_regular_file() && name != index_file_name && name != conclusions_file_name) {
      names.push_back(item->path().lexically_relative(folder));
    }
  }
  std::ranges::sort(names);
  return names;
}

Index Index::load(const fs::path& file, std::string origin) {
  Index index;
  if (origin.empty()) origin = file;
  if (!fs::exists(file)) return index;
  const std::string repair =
      "restore it, or make a new one from the files with 'slurm-bridge publish --rebuild-index'";
  try {
    const Json document = Json::parse(read_text(file, 256 << 20));
    check_document_version(document, index_format_version, origin, repair);
    for (const auto& commit : document.at("commits")) {
      index.add(Commit{commit.at("id"), commit.value("time", UnixTime{0}), commit.value("subject", ""),
                       commit.value("repository", ""), commit.value("ancestors", Strings())});
    }
    for (const auto& decision : document.value("decisions", Json::array()))
      index.add(decision_from_json(decision));
    for (const auto& result : document.at("results")) {
      IndexEntry entry;
      for_each_field(entry, [&](const char* name, auto& field) {
        if (result.contains(name)) result[name].get_to(field);
      });
      for (const auto& path : {entry.file, entry.series}) {
        if (path.empty() || stays_inside(path)) continue;
        throw Error(origin + " names '" + path + "', which is outside its folder", "remove that entry");
      }
      index.add(std::move(entry));
    }
  } catch (const Json::exception& error) {
    throw DamagedIndex(origin + " is damaged: " + error.what(), repair);
  }
  return index;
}

void Index::save(const fs::path& file) const {
  Strings commits;
  Strings results;
  std::set<std::string> listed;
  for (auto entry : ordered()) {
    for (auto* text : {&entry.failure, &entry.log_end, &entry.gpu, &entry.driver}) *text = log::mask(*text);
    for (auto& option : entry.slurm_options) option = log::mask(option);
    Json result;
    for_each_field(entry, [&](const char* name, const auto& field) {
      if (field != std::decay_t<decltype(field)>()) result[name] = field;
    });
    results.push_back(dump_json(result, -1));
    const Commit* commit = find_commit(entry.commit);
    if (commit == nullptr || !listed.insert(commit->id).second) continue;
    commits.push_back(dump_json({{"id", commit->id},
                                 {"time", commit->time},
                                 {"subject", log::mask(commit->subject)},
                                 {"repository", commit->repository},
                                 {"ancestors", commit->ancestors}},
                                -1));
  }
  Strings decisions;
  for (const auto& decision : decisions_) decisions.push_back(dump_json(decision_to_json(decision), -1));
  const auto list = [](const std::string& name, const Strings& lines) {
    return ",\n\"" + name + "\": [\n" + join(lines, ",\n") + "\n]";
  };
  write_file(file, "{\"format_version\": " + std::to_string(decisions.empty() ? 1 : index_format_version) +
                       list("commits", commits) + list("results", results) +
                       (decisions.empty() ? "" : list("decisions", decisions)) + "}\n");
}

void Index::add(Decision decision) {
  const auto order = [](const Decision& each) { return std::tie(each.time, each.id); };
  const auto place = std::ranges::lower_bound(decisions_, order(decision), {}, order);
  if (place == decisions_.end() || place->id != decision.id) decisions_.insert(place, std::move(decision));
}

bool Index::has_decision(const std::string& id) const {
  return std::ranges::count(decisions_, id, &Decision::id) > 0;
}

Decisions Index::decisions() const {
  std::set<std::string> undone;
  for (const auto& decision : decisions_) undone.insert(decision.undoes);
  Decisions standing = decisions_;
  std::erase_if(standing, [&](const Decision& decision) {
    return decision.kind != "import" && (decision.kind == "undo" || undone.contains(decision.id));
  });
  // What is left of an import that has been undone is a drop of its files. A later import of one takes that
  // back.
  std::set<std::string> imported;
  for (auto newer = standing.rbegin(); newer != standing.rend(); ++newer) {
    Decision& decision = *newer;
    if (decision.kind != "import") continue;
    if (!undone.contains(decision.id)) {
      imported.insert(decision.files.begin(), decision.files.end());
      continue;
    }
    decision.kind = "drop-files";
    std::erase_if(decision.files, [&](const std::string& file) { return imported.contains(file); });
  }
  return standing;
}

void Index::add(IndexEntry entry) {
  // A rerun's result takes the place of the note that its cell left none.
  for (const auto& site : {entry.site, std::string()}) {
    const auto note = entries_.find(
        key_of({.commit = entry.commit, .suite = entry.suite, .system = entry.system, .site = site}));
    if (note != entries_.end() && note->second.measured_at <= entry.measured_at) entries_.erase(note);
  }
  IndexEntry& place = entries_[key_of(entry)];
  if (entry.measured_at >= place.measured_at) place = std::move(entry);
}

void Index::add(Commit commit) {
  if (commit.id.empty()) return;
  Commit& known = commits_.try_emplace(commit.id, commit).first->second;
  if (known.time == 0) std::tie(known.time, known.subject) = std::pair(commit.time, commit.subject);
  for (auto& ancestor : commit.ancestors) {
    if (!contains_item(known.ancestors, ancestor)) known.ancestors.push_back(std::move(ancestor));
  }
}

void Index::merge(const Index& other) {
  for (const auto& [id, commit] : other.commits_) add(commit);
  for (const auto& [key, entry] : other.entries_) add(entry);
  for (const auto& decision : other.decisions_) add(decision);
}

bool Index::covers(const IndexEntry& entry) const {
  if (const IndexEntry* known = find(entry)) return known->measured_at >= entry.measured_at;
  return entry.file.empty() && std::ranges::any_of(entries_, [&](const auto& item) {
           const IndexEntry& rerun = item.second;
           return std::tie(rerun.suite, rerun.system, rerun.commit) ==
                      std::tie(entry.suite, entry.system, entry.commit) &&
                  (entry.site.empty() || rerun.site == entry.site) && rerun.measured_at >= entry.measured_at;
         });
}

bool Index::has_newer(const IndexEntry& entry) const {
  const IndexEntry* known = find(entry);
  return known != nullptr && known->measured_at > entry.measured_at;
}

void Index::remove(const IndexEntry& entry) {
  entries_.erase(key_of(entry));
}

const IndexEntry* Index::find(const IndexEntry& entry) const {
  const auto found = entries_.find(key_of(entry));
  return found == entries_.end() ? nullptr : &found->second;
}

const Commit* Index::find_commit(const std::string& id) const {
  const auto found = commits_.find(id);
  return found == commits_.end() ? nullptr : &found->second;
}

std::vector<IndexEntry> Index::ordered() const {
  std::map<std::string, UnixTime> first_measured;
  for (const auto& [key, entry] : entries_) {
    UnixTime& first = first_measured.try_emplace(entry.commit, entry.measured_at).first->second;
    first = std::min(first, entry.measured_at);
  }
  auto dated = commits_;
  for (const auto& [id, first] : first_measured) {
    Commit& commit = dated.try_emplace(id, Commit{.id = id}).first->second;
    if (commit.time == 0) commit.time = first;
  }
  const auto ranks = rank_commits(dated);

  std::multimap<std::tuple<Rank, UnixTime, std::string, UnixTime>, const IndexEntry*> sorted;
  for (const auto& [key, entry] : entries_) {
    const Rank rank = entry.commit.empty() ? Rank{entry.measured_at, 0} : ranks.at(entry.commit);
    sorted.emplace(std::tuple(rank, first_measured[entry.commit], entry.commit, entry.measured_at), &entry);
  }
  std::vector<IndexEntry> entries;
  for (const auto& [rank, entry] : sorted) entries.push_back(*entry);
  return entries;
}

FileLock lock_index(const fs::path& folder) {
  FileLock lock(folder / ".slurm-bridge" / "index.lock");
  lock.acquire();
  return lock;
}

Commit describe_commit(const fs::path& folder, const std::string& id, const Index& index) {
  constexpr std::size_t near_ancestors = 16;
  constexpr int farthest_ancestor = 20'000;
  const auto repository = GitRepository::containing(folder);
  const auto summary = repository.summary(id);
  if (!summary) return {.id = id};
  Commit commit{summary->id, summary->time, summary->subject};
  for (const auto& parent : repository.parents(commit.id))
    commit.ancestors.push_back(parent.substr(0, ancestor_digits));
  for (const auto& ancestor : repository.ancestors(commit.id, farthest_ancestor)) {
    const std::string prefix = ancestor.substr(0, ancestor_digits);
    const bool is_near = commit.ancestors.size() < near_ancestors;
    const bool is_indexed = index.find_commit(ancestor) != nullptr;
    if ((is_near || is_indexed) && !contains_item(commit.ancestors, prefix))
      commit.ancestors.push_back(prefix);
    if (is_indexed) break;
  }
  return commit;
}

}  // namespace bridge::results
