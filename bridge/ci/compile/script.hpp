#pragma once

#include "bridge/ci/compile/placement.hpp"

namespace bridge::ci {

struct ScriptSettings {
  std::string project;
  /// The names of the secrets that the job reads.
  Strings secrets;
  /// The comment at its top.
  Strings notes;
  Strings directives;
  /// For plain `sbatch`: it has the event in it, takes what is unknown from variables, and posts its outputs.
  bool stands_alone = false;
  /// Shell code that comes first.
  std::string setup;
  /// Loaded after `setup`.
  Strings modules;
};

struct Script {
  std::string text;
  /// What it may ask the watching bridge, by number from 1.
  std::vector<Expr> questions;
  /// The variables that stand for what is unknown.
  Strings givens;
};

/// The batch script of one allocation.
Script compile_script(Job job, const std::vector<Allocation>& allocations, std::size_t index,
                      const Config& config, const ScriptSettings& settings);
/// The names, in capitals, of the secrets that a job reads. `all` are for one that reads the whole context.
Strings secrets_read(Job job, const Variables& all);

}  // namespace bridge::ci
