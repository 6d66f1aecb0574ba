#pragma once

#include "support/text.hpp"

namespace bridge {

/// What a log must hide for these secrets, longest first. Logs are masked a line at a time, so a secret of
/// several lines is hidden by its lines, bar those as short as a lone brace.
Strings texts_to_mask(const Strings& secrets);

}  // namespace bridge
