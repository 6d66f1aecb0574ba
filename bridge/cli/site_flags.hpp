#pragma once

#include "bridge/cli/command.hpp"
#include "bridge/config/config.hpp"

namespace bridge::cli {

/// `--ssh-config`, `--identity`, `--known-hosts` and `--transport`.
Flags credential_flags();
/// Those, with `--host`, `--site` and `--config`.
Flags site_flags();

Config config_of(const Arguments& arguments);
/// Lays the variables `<prefix>SSH_KEY`, `<prefix>SSH_PASSPHRASE` and `<prefix>KNOWN_HOSTS` over `endpoint`.
void apply_credential_variables(Endpoint& endpoint, const std::string& prefix);
void apply_credential_flags(Endpoint& endpoint, const Arguments& arguments);

/// What to do where nothing names a site.
enum class WithoutSite {
  refuse,
  /// Use this machine if it has Slurm's commands.
  use_local_slurm,
  /// Give an empty site, for work that needs no connection.
  proceed,
};
/// The site by flags, variables and config.
Site site_of(const Arguments& arguments, const Config& config, WithoutSite fallback = WithoutSite::refuse);
/// A site that a label or a cell names. The flags give only the credentials that it lacks.
Site other_site(const std::string& name, const Arguments& arguments, const Config& config);
/// Those that the config's labels name. Without `connects`, the sandbox need not be up.
std::map<std::string, Site> sites_of_labels(const Arguments& arguments, const Config& config, bool connects);

}  // namespace bridge::cli
