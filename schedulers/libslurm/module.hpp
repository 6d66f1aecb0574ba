#pragma once

#include <cstddef>

/// All that the program and the libslurm module share. The module answers in the text that Slurm's commands
/// print, so one parser serves both and no structure of libslurm crosses this line.
namespace bridge::libslurm {

enum class Topic : char {
  /// As squeue prints `job_fields`, for the jobs that have not ended.
  jobs = 'j',
  /// As `scontrol show node` and `partition` print them.
  nodes = 'n',
  partitions = 'p',
};

enum class Answer : char { text = 't', unchanged = 'u', failed = 'f' };

inline constexpr const char* job_fields =
    "ArrayJobID,ArrayTaskID,UserName,Account,QOS,Partition,State,Reason,NodeList,NumNodes,NumCPUs,NumTasks,"
    "tres-alloc,tres-per-job,tres-per-node,tres-per-task,tres-per-socket,SubmitTime,StartTime,TimeLimit,"
    "PriorityLong,WorkDir,Name";

/// The text holds until the next call; on failure it says why. Each field of a job ends in a NUL.
using Query = Answer(Topic topic, const char** text, std::size_t* size);
/// Its number changes with anything above.
inline constexpr const char* query_symbol = "slurm_bridge_query_1";

}  // namespace bridge::libslurm
