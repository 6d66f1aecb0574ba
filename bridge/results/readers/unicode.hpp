#pragma once

#include "support/text.hpp"

namespace bridge::results {

/// UTF-8 stays as it is. Anything else is read as Windows-1252, in which Western spreadsheets save "CSV".
std::string as_utf8(std::string text);
/// One spelling for names that look the same: composed letters (NFC), plain spaces, no invisible marks, and
/// no space at either end.
std::string clean_name(std::string_view name);

}  // namespace bridge::results
