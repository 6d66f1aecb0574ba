#pragma once

#include "bridge/remote/run_link.hpp"
#include "bridge/remote/run_state.hpp"

namespace bridge {

/// Asks for the results of a job whose slots are all closed. Nothing where it can have none.
std::optional<RunLink::Ticket> request_results(RunLink& link, const TrackedJob& job, Milliseconds patience);

/// Downloads what the reply lists, and notes the outcome in `record`. Returns whether the cluster has
/// them outside the working folder too.
bool receive_results(RunLink& link, const TrackedJob& job, const Reply& reply, JobRecord& record);

/// Marks the results as safe. A successful job's working folder goes, unless another job may use it. A failed
/// one's stays for a look.
void release_folder(RunLink& link, const TrackedJob& job, const JobRecord& record, bool are_results_kept);

}  // namespace bridge
