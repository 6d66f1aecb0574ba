#include "bridge/ci/run/deliveries.hpp"

#include "bridge/ci/run/bundle.hpp"
#include "support/hash.hpp"
#include "support/process.hpp"

namespace bridge::ci {

std::string Deliveries::send_checkout(const Job& job, const Strings& fields, const Sender& send) {
  const auto number = fields.empty() ? std::nullopt : parse_integer(fields[0]);
  if (!number || *number < 0 || *number >= std::ssize(job.late_checkouts))
    throw Error("the job has no such checkout");
  Variables inputs;
  for (std::size_t at = 1; at + 1 < fields.size(); at += 2) inputs[fields[at]] = fields[at + 1];
  const Checkout checkout = job.late_checkouts[*number](inputs);
  const TemporaryFolder scratch;
  pack_bundle(*sources_.stage_for(checkout), "sources/" + slug(checkout.key()),
              scratch.path() / "checkout.tar");
  send("late-" + std::to_string(*number) + ".tar", scratch.path() / "checkout.tar");
  return checkout.commit;
}

const std::string& Deliveries::node_digest() {
  if (node_digest_) return *node_digest_;
  const auto program = find_program("node");
  // What is on the PATH may be a version manager's script.
  const Output found = program ? run_process({*program, "--print", "process.execPath"}) : Output();
  if (!program || !found.ok()) return node_digest_.emplace();
  node_ = trim(found.out);
  QuickHash hash;
  stream_file(node_, [&](std::string_view piece) { hash.update(piece); });
  return node_digest_.emplace(to_hex(hash.finish()));
}

void Deliveries::send_node(const Sender& send) {
  if (node_digest().empty()) throw Error("the runner has no node");
  send("node", node_);
}

}  // namespace bridge::ci
