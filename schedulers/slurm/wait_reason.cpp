#include "schedulers/slurm/wait_reason.hpp"

#include "support/text.hpp"

namespace bridge::slurm {
namespace {

enum class Outlook { may_start, not_in_this_partition, never };

struct WaitRow {
  /// The start of Slurm's reason.
  std::string_view reason;
  std::string_view words;
  Outlook outlook = Outlook::may_start;
};

constexpr WaitRow wait_rows[] = {
    {"Resources", "what it asks for is in use"},
    {"Priority", "jobs with a higher priority are ahead"},
    {"BeginTime", "its start time has not come"},
    {"DependencyNeverSatisfied", "a job that it depends on has failed", Outlook::never},
    {"Dependency", "it depends on another job"},
    {"JobHeldUser", "it is held by its owner"},
    {"JobHeldAdmin", "it is held by an administrator"},
    {"launch failed requeued held", "it is held after a failed launch", Outlook::never},
    {"JobArrayTaskLimit", "its array runs as many tasks as it may"},
    {"ReqNodeNotAvail", "the nodes that fit are down, drained or reserved"},
    {"Nodes required for job are DOWN", "the nodes that fit are busy, down, drained or reserved"},
    {"NodeDown", "a node that it needs is down"},
    {"Reservation", "its reservation is not ready"},
    {"Licenses", "a licence is in use"},
    {"PartitionDown", "the partition is down"},
    {"PartitionInactive", "the partition is inactive"},
    {"PartitionNodeLimit", "the partition has too few usable nodes, or a limit on them"},
    {"PartitionTimeLimit", "its time limit is over the partition's", Outlook::not_in_this_partition},
    {"PartitionConfig", "it asks for more time or resources than the partition allows",
     Outlook::not_in_this_partition},
    {"BadConstraints", "no node meets its constraints", Outlook::not_in_this_partition},
    {"MaxMemPerLimit", "it asks for more memory than the partition allows", Outlook::not_in_this_partition},
    {"QOSMaxWallDurationPerJob", "its time limit is over the QOS's", Outlook::not_in_this_partition},
    {"AssocMaxWallDurationPerJob", "its time limit is over the account's", Outlook::not_in_this_partition},
    {"InvalidAccount", "its account is not valid"},
    {"InvalidQOS", "its QOS is not valid"},
    {"QOS", "a limit of its QOS is reached"},
    {"Assoc", "a limit of its account is reached"},
};

const WaitRow* wait_row(const std::string& reason) {
  for (const auto& row : wait_rows) {
    if (reason.starts_with(row.reason)) return &row;
  }
  return nullptr;
}

}  // namespace

std::string explain_wait(const std::string& reason) {
  if (reason.empty() || reason == "None") return "the scheduler has not looked at it yet";
  const WaitRow* row = wait_row(reason);
  return row != nullptr ? std::string(row->words) : reason;
}

bool can_never_start(const std::string& reason, bool has_several_partitions) {
  const WaitRow* row = wait_row(reason);
  return row != nullptr && (row->outlook == Outlook::never ||
                            (row->outlook == Outlook::not_in_this_partition && !has_several_partitions));
}

}  // namespace bridge::slurm
