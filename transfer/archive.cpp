#include "transfer/archive.hpp"

#include <fmt/format.h>
#include <libdeflate.h>

#include <numeric>
#include <utility>

#include "support/handle.hpp"

namespace bridge {
namespace {

constexpr std::size_t tar_block = 512;
constexpr std::size_t tar_name_size = 100;
constexpr std::size_t gzip_member_size = 1 << 20;
constexpr std::size_t members_in_the_making = 4;

std::string tar_header(std::string_view name, char kind, unsigned mode, std::uint64_t size,
                       std::string_view link) {
  std::string header(tar_block, '\0');
  const auto put = [&](std::size_t offset, std::string_view text) {
    text.copy(&header[offset], tar_name_size);
  };
  put(0, name);
  put(100, fmt::format("{:07o}", mode & 0777));
  put(108, "0000000");
  put(116, "0000000");
  // GNU's base-256 form has no limit at 8 GiB.
  header[124] = '\x80';
  for (std::size_t byte = 0; byte < 8; ++byte) header[135 - byte] = static_cast<char>(size >> (8 * byte));
  if (size < (std::uint64_t{1} << 33)) put(124, fmt::format("{:011o}{}", size, '\0'));
  put(136, "00000000001");
  put(148, "        ");
  header[156] = kind;
  put(157, link);
  put(257, "ustar  ");
  const auto sum = std::accumulate(header.begin(), header.end(), 0U, [](unsigned total, char byte) {
    return total + static_cast<unsigned char>(byte);
  });
  put(148, fmt::format("{:06o}{}", sum, '\0'));
  return header;
}

}  // namespace

ArchiveWriter::ArchiveWriter(Sink sink) : sink_(std::move(sink)) {}

void ArchiveWriter::begin(const TarMember& member) {
  for (const auto& [kind, text] : {std::pair('K', &member.link_target), std::pair('L', &member.path)}) {
    if (text->size() < tar_name_size) continue;
    pad_block();
    write(tar_header("././@LongLink", kind, 0644, text->size() + 1, ""));
    write({text->c_str(), text->size() + 1});
  }
  pad_block();
  write(
      tar_header(member.path, static_cast<char>(member.kind), member.mode, member.size, member.link_target));
}

void ArchiveWriter::write(std::string_view bytes) {
  buffer_ += bytes;
  written_ += bytes.size();
  if (buffer_.size() < gzip_member_size) return;
  // Passed as a copy: where no thread is to be had, libstdc++ would run a function that it has moved from.
  const auto compress = [plain = std::make_shared<std::string>(std::exchange(buffer_, {})), level = level_] {
    return gzip_member(*plain, level);
  };
  members_.push_back(std::async(compress));
  const auto is_ready = [](const auto& member) {
    return member.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  if (members_.size() > members_in_the_making || is_ready(members_.front())) pass_on_member();
}

void ArchiveWriter::finish() {
  pad_block();
  write(std::string(2 * tar_block, '\0'));
  while (!members_.empty()) pass_on_member();
  if (!buffer_.empty()) sink_(gzip_member(buffer_, level_));
}

void ArchiveWriter::pad_block() {
  write(std::string((tar_block - written_ % tar_block) % tar_block, '\0'));
}

void ArchiveWriter::pass_on_member() {
  const std::string packed = members_.front().get();
  members_.pop_front();
  sink_(packed);
}

std::string gzip_member(std::string_view bytes, int level) {
  const Handle<libdeflate_compressor, libdeflate_free_compressor> compressor(
      libdeflate_alloc_compressor(level));
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_gzip_compress_bound(compressor.get(), bytes.size()), '\0');
  packed.resize(
      libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}

std::optional<std::string> gunzip_member(std::string_view bytes, std::size_t limit) {
  if (bytes.size() < 18) return std::nullopt;
  std::size_t size = 0;
  for (std::size_t byte = 1; byte <= 4; ++byte)
    size = size << 8 | static_cast<unsigned char>(bytes[bytes.size() - byte]);
  if (size > limit) return std::nullopt;
  const Handle<libdeflate_decompressor, libdeflate_free_decompressor> reader(libdeflate_alloc_decompressor());
  std::string plain(size, '\0');
  const bool whole = reader && libdeflate_gzip_decompress(reader.get(), bytes.data(), bytes.size(),
                                                          plain.data(), size, nullptr) == LIBDEFLATE_SUCCESS;
  return whole ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace bridge
