#pragma once

#include "bridge/bench/request.hpp"

namespace bridge::bench {

/// Sends the suite's waiting messages, oldest first, by each way that they wait for. `print` is the way that
/// cron mails. A way that fails keeps its messages for the next start, and gives one of the errors.
std::vector<Error> deliver_alerts(const BenchRequest& request,
                                  const std::function<void(const std::string&)>& print);

}  // namespace bridge::bench
