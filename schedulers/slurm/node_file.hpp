#pragma once

#include "support/text.hpp"

namespace bridge::slurm {

/// Whether sbatch takes this value of `--exclude` or `--nodelist` for a file's path.
bool names_node_file(std::string_view value);
/// The nodes in such a file, in order and with repeats. `path` is for messages.
Strings parse_node_file(std::string_view text, const std::string& path);

}  // namespace bridge::slurm
