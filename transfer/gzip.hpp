#pragma once

#include <optional>

#include "support/files.hpp"

namespace bridge {

bool is_gzip(std::string_view bytes);
/// Refuses data that is cut short, or that unpacks to more than `limit` bytes.
std::string gunzip(std::string_view bytes, std::uint64_t limit);
/// The same, but gives nothing in place of an error.
std::optional<std::string> try_gunzip(std::string_view bytes, std::uint64_t limit);
/// One gzip member, by libdeflate, which is quicker than zlib and cannot stream. `level` is from 1 to 9.
std::string gzip_member(std::string_view bytes, int level);
/// One member too, as browsers need it, in constant memory.
void gzip_file(const fs::path& source, const fs::path& target);

}  // namespace bridge
