#include "bridge/staging/slices.hpp"

#include <algorithm>

#include "support/hash.hpp"

namespace bridge {
namespace {

constexpr std::uint64_t smallest_sliced_file = 256 << 10;
constexpr std::size_t smallest_slice = 16 << 10;
constexpr std::size_t largest_slice = 512 << 10;
/// A cut comes where this many bits of the rolling hash are zero: every 32 KiB on average.
constexpr unsigned cut_bits = 15;

bool is_large_git_pack(const StageEntry& entry) {
  return entry.size >= smallest_sliced_file && contains(entry.path, ".git/") &&
         contains(entry.path, "/objects/pack/pack-");
}

/// A gear hash: it depends on the last 64 bytes only.
std::uint64_t roll(std::uint64_t hash, char byte) {
  const std::uint64_t spread = (static_cast<unsigned char>(byte) + std::uint64_t{1}) * 0x9E3779B97F4A7C15;
  return (hash << 1U) + (spread ^ (spread >> 29U));
}

}  // namespace

bool SlicedStage::is_worth_it(const Stage& stage) {
  return std::ranges::any_of(stage.entries(), is_large_git_pack);
}

SlicedStage::SlicedStage(const Stage& stage) {
  std::vector<StageEntry> whole;
  for (const auto& entry : stage.entries()) is_large_git_pack(entry) ? slice(entry) : whole.push_back(entry);
  rest_ = std::make_shared<Stage>(std::move(whole), stage.series());
  slices_ = Stage::of_path(folder_.path(), ".", "slices of " + stage.series());
}

void SlicedStage::slice(const StageEntry& entry) {
  File file{&entry};
  std::string open;
  const auto close_slice = [&] {
    QuickHash name;
    name.update(open);
    file.slices.push_back(to_hex(name.finish()).substr(0, 24));
    write_file(folder_.path() / file.slices.back(), std::exchange(open, {}), 0600);
  };
  std::uint64_t hash = 0;
  file.digest = read_stage_entry(entry, [&](std::string_view bytes) {
    std::size_t start = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      hash = roll(hash, bytes[at]);
      const std::size_t size = open.size() + at + 1 - start;
      if (size < largest_slice && (size < smallest_slice || hash >> (64 - cut_bits) != 0)) continue;
      open += bytes.substr(start, at + 1 - start);
      start = at + 1;
      close_slice();
    }
    open += bytes.substr(start);
  });
  if (!open.empty()) close_slice();
  files_.push_back(std::move(file));
}

std::string SlicedStage::recipe(const Strings& packs) const {
  std::string text = join(packs, " ") + '\0';
  for (const auto& file : files_) text += file.entry->path + '\0' + join(file.slices, " ") + '\0';
  return text;
}

}  // namespace bridge
