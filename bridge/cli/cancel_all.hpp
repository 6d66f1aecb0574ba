#pragma once

#include "bridge/cli/command.hpp"

namespace bridge::cli {

Flags cancel_all_flags();
/// `cancel --all`.
int cancel_all_runs(const Arguments& arguments);

}  // namespace bridge::cli
