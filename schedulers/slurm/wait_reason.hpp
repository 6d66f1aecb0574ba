#pragma once

#include <string>

namespace bridge::slurm {

/// A pending job's reason in plain words.
std::string explain_wait(const std::string& reason);
/// Whether a job with this reason stays pending until someone changes it. With several partitions the reason
/// speaks of one only.
bool can_never_start(const std::string& reason, bool has_several_partitions);

}  // namespace bridge::slurm
