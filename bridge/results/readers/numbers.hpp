#pragma once

#include "support/text.hpp"

namespace bridge::results {

/// The whole text as a number, as programs write it.
std::optional<double> parse_number(std::string_view text);
/// A number as a spreadsheet shows it, with `decimal` as its mark and perhaps with groups of thousands.
std::optional<double> parse_local_number(std::string_view text, char decimal);

}  // namespace bridge::results
