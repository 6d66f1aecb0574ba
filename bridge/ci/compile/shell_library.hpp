#pragma once

#include <string>

namespace bridge::ci {

/// The files of templates/ci that `code` calls, directly or through each other, as one text.
std::string library_for(const std::string& code);

}  // namespace bridge::ci
