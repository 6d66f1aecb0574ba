#pragma once

#include "schedulers/slurm/options.hpp"

namespace bridge::slurm {

/// sinfo's arguments for the text that the functions below read.
Strings inventory_arguments();
Strings inventory_nodes(std::string_view inventory);
/// What the cluster has in place of what a refused job asked for; empty if nothing stands out.
std::string refusal_hint(const Options& options, std::string_view inventory);

}  // namespace bridge::slurm
