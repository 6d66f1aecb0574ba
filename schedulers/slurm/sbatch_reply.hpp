#pragma once

#include "support/stream.hpp"

namespace bridge::slurm {

inline constexpr const char* no_slurm_hint =
    "check that this host is a login node, where a login shell finds Slurm's commands";

struct SbatchReply {
  enum class Kind {
    submitted,
    /// The job may or may not be in the queue.
    uncertain,
    /// A limit on submitted jobs; there may be room later.
    no_room,
    /// The controller asks for a pause.
    busy,
    array_too_large,
    unknown_node,
    /// No node that is left has what the job asks for.
    no_node_fits,
    no_sbatch,
    refused,
  };
  Kind kind = Kind::refused;
  std::string job_id;
  /// What sbatch and the site's plugins said.
  std::string message;
};

SbatchReply parse_sbatch_reply(const Output& output);

}  // namespace bridge::slurm
