#include "bridge/staging/pack_plan.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "transfer/gzip.hpp"

namespace bridge {
namespace {

constexpr std::string_view manifest_heading = "manifest 1\n";
constexpr std::size_t most_reused_packs = 8;

std::uint64_t entry_weight(const Manifest::Entry& entry) {
  return entry.size + 512;
}

std::uint64_t pack_weight(const Manifest& manifest) {
  std::uint64_t weight = 0;
  for (const auto& entry : manifest.entries) weight += entry_weight(entry);
  return weight;
}

/// "a", "a/b" for "a/b/c".
std::vector<std::string_view> folders_above(std::string_view path) {
  std::vector<std::string_view> folders;
  for (auto end = path.find('/'); end != std::string_view::npos; end = path.find('/', end + 1)) {
    folders.push_back(path.substr(0, end));
  }
  return folders;
}

}  // namespace

std::string Manifest::encode() const {
  // Paths and digests are stored separately, because only the paths compress.
  std::string text(manifest_heading);
  for (const auto& entry : entries) text += std::to_string(entry.size) + " " + entry.path + '\0';
  text += '\0';
  for (const auto& entry : entries) text += entry.digest;
  return gzip_member(text, 6);
}

std::optional<Manifest> Manifest::decode(const std::string& pack, std::string_view bytes) {
  const auto text = try_gunzip(bytes, std::size_t{512} << 20);
  if (!text || !text->starts_with(manifest_heading)) return std::nullopt;
  Manifest manifest{pack};
  std::string_view rest = std::string_view(*text).substr(manifest_heading.size());
  for (auto end = rest.find('\0'); end != 0; end = rest.find('\0')) {
    if (end == std::string_view::npos) return std::nullopt;
    auto [size, path] = split_once(rest.substr(0, end), ' ');
    if (!stays_inside(path)) return std::nullopt;
    manifest.entries.push_back(
        {std::move(path), "", static_cast<std::uint64_t>(parse_integer(size).value_or(0))});
    rest.remove_prefix(end + 1);
  }
  if (rest.size() != 1 + manifest.entries.size() * Stage::digest_size) return std::nullopt;
  for (std::size_t index = 0; index < manifest.entries.size(); ++index) {
    manifest.entries[index].digest = rest.substr(1 + index * Stage::digest_size, Stage::digest_size);
  }
  return manifest;
}

PackPlan plan_packs(const std::vector<StageEntry>& entries, const Strings& digests,
                    std::vector<Manifest> offered) {
  while (offered.size() >= most_reused_packs)
    offered.erase(std::ranges::min_element(offered, {}, pack_weight));
  std::unordered_map<std::string_view, std::size_t> index_of;
  std::unordered_set<std::string_view> folders;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    index_of[entries[index].path] = index;
    for (const auto folder : folders_above(entries[index].path)) folders.insert(folder);
  }

  PackPlan plan;
  std::vector<bool> covered(entries.size());
  // An earlier pack cannot provide a path that a later pack writes or removes.
  std::unordered_set<std::string_view> overwritten;
  const auto is_current = [&](const Manifest::Entry& entry) {
    const auto found = index_of.find(entry.path);
    return found != index_of.end() && digests[found->second] == entry.digest &&
           !overwritten.contains(entry.path) &&
           std::ranges::none_of(folders_above(entry.path),
                                [&](auto folder) { return overwritten.contains(folder); });
  };
  for (auto manifest = offered.rbegin(); manifest != offered.rend(); ++manifest) {
    std::vector<bool> current;
    std::uint64_t current_weight = 0;
    for (const auto& entry : manifest->entries) {
      current.push_back(is_current(entry));
      if (current.back()) current_weight += entry_weight(entry);
    }
    if (current_weight == 0 || current_weight * 2 < pack_weight(*manifest)) continue;
    std::set<std::string_view> stale;
    std::vector<std::size_t> provided;
    for (std::size_t index = 0; index < current.size(); ++index) {
      std::string_view path = manifest->entries[index].path;
      const auto above = folders_above(path);
      const auto gone = std::ranges::find_if(above, [&](auto folder) { return !folders.contains(folder); });
      if (current[index]) covered[provided.emplace_back(index_of[path])] = true;
      if (!current[index]) stale.insert(path = gone == above.end() ? path : *gone);
      overwritten.insert(path);
    }
    plan.reused.insert(plan.reused.begin(),
                       {manifest->pack, Strings(stale.begin(), stale.end()), std::move(provided)});
  }
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (!covered[index]) plan.missing.push_back(index);
  }
  return plan;
}

}  // namespace bridge
