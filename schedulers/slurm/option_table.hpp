#pragma once

#include "support/option_scanner.hpp"

namespace bridge::slurm {

/// sbatch's option for "--name" or "-n", spelt in full.
std::optional<OptionForm> find_option(std::string_view spelling);
/// Every "--name" that sbatch has, from 20.11 on.
Strings option_spellings();

}  // namespace bridge::slurm
