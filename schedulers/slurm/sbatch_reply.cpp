#include "schedulers/slurm/sbatch_reply.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace bridge::slurm {
namespace {

/// The id stands on a line of its own, among whatever a site's wrapper prints.
std::string submitted_id(std::string_view out) {
  constexpr std::string_view sentence = "Submitted batch job ";
  std::string alone;
  for (const auto& line : split_lines(out)) {
    const auto at = line.find(sentence);
    const std::string id = at == std::string::npos ? split_once(trim(line), ';').first
                                                   : split_once(line.substr(at + sentence.size()), ' ').first;
    if (parse_integer(id).value_or(0) <= 0) continue;
    if (at != std::string::npos) return id;
    if (alone.empty()) alone = id;
  }
  return alone;
}

}  // namespace

SbatchReply parse_sbatch_reply(const Output& output) {
  using Kind = SbatchReply::Kind;
  const std::string id = submitted_id(output.out);
  if (output.ok() && !id.empty()) return {Kind::submitted, id, std::string(trim(output.err))};

  const std::string message(trim(std::string(trim(output.out)) + "\n" + output.err));
  const auto says = [&](const Strings& phrases) {
    return std::ranges::any_of(phrases, [&](const std::string& phrase) { return contains(message, phrase); });
  };
  Kind kind = Kind::refused;
  // sbatch itself exits 255 for an option that it does not know.
  const bool was_killed = output.status > 128 && output.status < 255;
  // This is how older releases report a full queue.
  const bool is_full =
      says({"temporarily unable to accept job"}) && says({"Resource temporarily unavailable"});
  if (output.ok() || was_killed || !id.empty() || (!is_full && says({"Resource temporarily unavailable"})) ||
      says({"Socket timed out", "Unable to contact slurm controller", "Zero Bytes were transmitted",
            "Connection refused", "Connection reset", "Transport endpoint is not connected",
            "in standby mode", "Communication connection failure", "Unexpected message received",
            "Message receive failure"})) {
    kind = Kind::uncertain;
  } else if (output.status == 127) {
    kind = Kind::no_sbatch;
  } else if (says({"MaxSubmitJob", "GrpSubmitJob", "MaxJobCount", "temporarily unable to accept job"})) {
    kind = Kind::no_room;
  } else if (says({"Rate limit exceeded", "RPC rate limit", "Requested nodes are busy",
                   "Requested ports are in use"})) {
    kind = Kind::busy;
  } else if (says({"Invalid job array specification"})) {
    kind = Kind::array_too_large;
  } else if (says({"Invalid node name"})) {
    kind = Kind::unknown_node;
  } else if (says({"node configuration is not available", "Node count specification invalid",
                   "More processors requested", "Required node not available"})) {
    kind = Kind::no_node_fits;
  }
  return {kind, "", message};
}

}  // namespace bridge::slurm
