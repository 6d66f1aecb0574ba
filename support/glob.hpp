#pragma once

#include "support/text.hpp"

namespace bridge {

/// Whether `glob` matches the path or a folder above it. `*`, `?` and `[…]` stay within one part of the
/// path; a part that is `**` spans any number.
bool glob_covers(std::string_view glob, std::string_view path);
bool any_glob_covers(const Strings& globs, std::string_view path);
/// The glob that covers this path and no other.
std::string glob_for_path(std::string_view path);

}  // namespace bridge
