#pragma once

#include "support/files.hpp"

namespace bridge::results {

bool is_gzip(std::string_view bytes);
/// Refuses data that is cut short, or that unpacks to more than `limit` bytes.
std::string gunzip(std::string_view bytes, std::uint64_t limit);
/// Works in constant memory.
void gzip_file(const fs::path& source, const fs::path& target);

}  // namespace bridge::results
