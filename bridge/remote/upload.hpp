#pragma once

#include "bridge/remote/run_link.hpp"
#include "bridge/staging/stage.hpp"

namespace bridge {

/// Sends what the cluster lacks of a stage. Returns the files in the run's `packs` folder that make it up, in
/// the order of unpacking. `project_folder` is relative to the root. A workspace also needs a list of the
/// files.
Strings upload_stage(RunLink& link, const Stage& stage, const std::string& project_folder,
                     bool is_for_workspace);
/// Sends a file to `target` in the run's folder, where it appears whole.
void upload_file(RunLink& link, const fs::path& source, const std::string& target);

}  // namespace bridge
