#pragma once

#include "support/files.hpp"

namespace bridge::results {

enum class ExportFormat { csv, json };

/// A row for each sample of a history, oldest first, a run at a time. A benchmark that lists no samples has
/// one row.
void export_results(const fs::path& folder, ExportFormat format, const Sink& sink);

}  // namespace bridge::results
