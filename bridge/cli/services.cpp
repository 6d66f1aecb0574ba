#include "bridge/cli/services.hpp"

#include "bridge/serve/buildkite/buildkite_service.hpp"
#include "bridge/serve/github/github_service.hpp"
#include "bridge/serve/node_check.hpp"

namespace bridge::cli {

std::unique_ptr<serve::Service> service_named(const std::string& name, const Config& config) {
  const ServeSettings& tables = config.serve;
  if (name == "github" && tables.github) return serve::make_github_service(*tables.github);
  if (name == "buildkite" && tables.buildkite)
    return serve::make_buildkite_service(*tables.buildkite, config);
  throw Error("slurm-bridge.toml has no table [serve." + name + "]",
              name == "github" ? R"(add it, with repositories = ["OWNER/NAME"] and runner = "FOLDER")"
                               : R"(add it, with queues = ["KEY"])");
}

std::vector<admin::FurtherCheck> service_checks(Cluster& cluster, const admin::DoctorRequest& request) {
  Strings names;
  if (request.config.serve.github) names.emplace_back("github");
  if (request.config.serve.buildkite) names.emplace_back("buildkite");
  std::vector<admin::FurtherCheck> checks;
  for (const auto& name : names) {
    const auto check_token = [&request, name] { return service_named(name, request.config)->check_rights(); };
    const auto check_node = [&cluster, &request, name] {
      return serve::check_node(cluster, *service_named(name, request.config), request.options,
                               request.queue_timeout);
    };
    checks.push_back({name + " token", false, check_token});
    checks.push_back({name + " node", true, check_node});
  }
  return checks;
}

}  // namespace bridge::cli
