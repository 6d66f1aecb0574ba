#pragma once

#include "bridge/cli/command.hpp"
#include "bridge/job/record.hpp"

namespace bridge::cli {

Flag result_flag();

/// Calls `work`, which keeps the record up to date, and reports the run however that ends: the last line,
/// `--result` and `--json`. `also` gets the final record too. Returns the exit code.
int report_run(const Arguments& arguments, const std::function<void(RunRecord&)>& work,
               const std::function<void(const RunRecord&)>& also = {});

}  // namespace bridge::cli
