#pragma once

#include "bridge/remote/cluster.hpp"
#include "bridge/serve/service.hpp"

namespace bridge::serve {

/// Runs a job that looks for the runner and tries to reach the service. Says what it has found, or throws.
std::string check_node(Cluster& cluster, const Service& service, const slurm::Options& options,
                       Seconds queue_timeout);

}  // namespace bridge::serve
