#pragma once

#include "support/text.hpp"

namespace bridge {

/// One word for a POSIX shell, whatever the text. Refuses a NUL byte, which no argument can hold.
std::string shell_quote(std::string_view text);
/// A list of arguments as a command line.
std::string shell_join(const Strings& words);

enum class Comments { none, at_hash };
/// Splits at white space, honouring quotes and backslashes. Expands nothing.
Strings shell_split(std::string_view text, Comments comments = Comments::none);

bool is_variable_name(std::string_view name);

}  // namespace bridge
