#pragma once

#include "support/environment.hpp"
#include "support/option_scanner.hpp"

namespace bridge::slurm {

/// sbatch options, checked and in one spelling: long names, whole mebibytes, each option once.
class Options {
public:
  /// Options as one string, read as sbatch would. `origin` says where it is from, for messages.
  static Options parse(std::string_view text, const std::string& origin);
  static Options from_scanned(const std::vector<ScannedOption>& options, const std::string& origin);
  /// A script's `#SBATCH` lines.
  static Options from_script(std::string_view script, const std::string& file_name);

  /// Lays `nearer` over these. It wins, also over rival options (`--mem`, `--mem-per-cpu`); excludes add up.
  Options& merge(const Options& nearer);
  /// Sets one option, as `merge` would.
  void set(const std::string& name, std::optional<std::string> value = std::nullopt);
  /// Removes an option, and gives its value ("" for a switch) if it was there.
  std::optional<std::string> take(std::string_view name);
  std::optional<std::string> get(std::string_view name) const;

  /// Names, and the absolute paths of files of names on the cluster.
  Strings excluded_nodes() const;
  /// "--name=value" for each.
  Strings arguments() const;
  /// "#SBATCH --name=value" for each, quoted as sbatch reads it.
  Strings directives() const;

private:
  std::vector<ScannedOption> options_;
};

}  // namespace bridge::slurm
