#include "bridge/results/dashboard/timeline.hpp"

#include "support/log.hpp"

namespace bridge::results {
namespace {

bool starts_with_host(const std::string& address) {
  return contains(split_once(address, '/').first, ".") && !address.starts_with('.');
}

std::string checked_commit_url(const std::string& given) {
  if (given.empty()) return {};
  const std::string url = !contains(given, "://") && starts_with_host(given) ? "https://" + given : given;
  if ((url.starts_with("https://") || url.starts_with("http://")) && contains(url, "{commit}")) return url;
  throw Error("--commit-url cannot be '" + given + "'",
              "give a web address such as https://example.org/project/commit/{commit}");
}

}  // namespace

Timeline::Timeline(Index index, const std::string& commit_url)
    : index_(std::move(index)), commit_url_(checked_commit_url(commit_url)) {}

Json Timeline::describe(const Commit& otherwise) const {
  const Commit* known = index_.find_commit(otherwise.id);
  const Commit& commit = known != nullptr ? *known : otherwise;
  const std::string by_host =
      starts_with_host(commit.repository) ? "https://" + commit.repository + "/commit/{commit}" : "";
  Json json;
  json["id"] = commit.id;
  json["label"] = commit.id.substr(0, 7);
  json["subject"] = log::mask(commit.subject);
  json["time"] = commit.time != 0 ? commit.time : otherwise.time;
  json["date"] = format_utc(json["time"].get<UnixTime>()).substr(0, 10);
  json["url"] = commit.id.empty()
                    ? ""
                    : replace_all(commit_url_.empty() ? by_host : commit_url_, "{commit}", commit.id);
  if (!commit.ancestors.empty()) json["parent"] = commit.ancestors[0];
  return json;
}

std::size_t Timeline::column_for(const IndexEntry& entry) {
  const std::size_t repeat = repeats_[{entry.commit, entry.system}]++;
  const auto [place, is_new] = positions_.try_emplace({entry.commit, repeat}, columns_.size());
  if (!is_new) return place->second;
  Json& column = columns_.emplace_back(describe({.id = entry.commit, .time = entry.measured_at}));
  if (entry.commit.empty()) column["label"] = fs::path(without_gz(entry.file)).stem().string();
  if (!entry.commit.empty() && repeat > 0) column["is_repeat"] = true;
  return place->second;
}

}  // namespace bridge::results
