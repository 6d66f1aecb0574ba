#include "transfer/gzip.hpp"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <array>

#include "support/error.hpp"
#include "support/handle.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"

namespace bridge {
namespace {

constexpr int gzip_window = MAX_WBITS + 16;

void feed(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

/// Runs `step` once and gives its status; what it produced goes to `sink`.
int pump(z_stream& stream, int (*step)(z_streamp, int), int flush, const Sink& sink) {
  std::array<char, 1 << 16> buffer;
  stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream.avail_out = buffer.size();
  const int status = step(&stream, flush);
  stream.next_out = nullptr;
  sink({buffer.data(), buffer.size() - stream.avail_out});
  return status;
}

}  // namespace

bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

std::string gunzip(std::string_view bytes, std::uint64_t limit) {
  z_stream stream{};
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const Handle<z_stream, inflateEnd> owner(&stream);
  feed(stream, bytes);
  std::string plain;
  for (;;) {
    const int status = pump(stream, inflate, Z_NO_FLUSH, [&](std::string_view piece) { plain += piece; });
    if (plain.size() > limit) {
      throw Error(
          "it unpacks to more than " + format_bytes(limit) + ", the limit for a gzip file of its size",
          "check that this is the right file, and unpack it first");
    }
    if (status == Z_STREAM_END) {
      if (!is_gzip(bytes.substr(bytes.size() - stream.avail_in))) return plain;
      inflateReset(&stream);
    } else if (status != Z_OK) {
      throw Error("its gzip data is truncated or damaged", "copy or produce the file again");
    }
  }
}

std::optional<std::string> try_gunzip(std::string_view bytes, std::uint64_t limit) {
  try {
    return gunzip(bytes, limit);
  } catch (const Error&) {
    return std::nullopt;
  }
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

void gzip_file(const fs::path& source, const fs::path& target) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const Handle<z_stream, deflateEnd> owner(&stream);
  PendingFile packed(target);
  const Sink write = [&](std::string_view piece) { packed.write(piece); };
  stream_file(source, [&](std::string_view piece) {
    check_interrupt();
    for (feed(stream, piece); stream.avail_in > 0;) pump(stream, deflate, Z_NO_FLUSH, write);
  });
  while (pump(stream, deflate, Z_FINISH, write) == Z_OK) {
  }
  packed.commit();
}

}  // namespace bridge
