#pragma once

#include "bridge/cli/command.hpp"
#include "bridge/run/coordinator.hpp"

namespace bridge::cli {

/// The run that a command's operand names: on the site that the command names, else on the one that the
/// history has for it, else on the default site.
class NamedRun {
public:
  explicit NamedRun(const Arguments& arguments);

  const std::string& id() const { return id_; }
  /// One login serves all the engines.
  std::unique_ptr<Coordinator> attach(Attachment attachment);
  RunRecord glance();
  Cluster& cluster() { return *cluster_; }

private:
  std::string id_;
  fs::path fetch_to_ = ".";
  std::optional<Cluster> cluster_;
};

/// A command that takes one run id and the site's flags.
Command command_for_run(std::string name, std::string summary, const Flags& flags,
                        std::function<int(const Arguments&)> run, std::string details = {});

Flag fetch_to_flag();

}  // namespace bridge::cli
