#include "bridge/ci/run/turns.hpp"

#include <algorithm>

#include "bridge/job/run_request.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"

namespace bridge::ci {
namespace {

using Policy = Concurrency::Policy;

constexpr Milliseconds renewal_pause{2000};
/// A ticket of release 0.1.0 does not name its run. By then the usual lease has ended its jobs.
constexpr Seconds ticket_life{600};
/// A member whose login has not been seen for this long may be gone. So may one that has stopped renewing.
constexpr Seconds doubtful_silence{4};
/// For this long it may still log in again, unless its lease is shorter.
constexpr Seconds longest_silence{30};
/// One that cancels the others waits only for those that are there to do it. The engine cancels the rest.
constexpr Seconds patience_to_cancel{15};

/// In the order of `Policy`.
const Strings policy_marks{"stop", "swap", "wait"};

}  // namespace

Turn decide_turn(const std::vector<Ticket>& tickets, std::int64_t own, const Concurrency& concurrency,
                 Turn before) {
  const auto has_later = [&](Policy policy) {
    return std::ranges::any_of(
        tickets, [&](const Ticket& ticket) { return ticket.number > own && ticket.policy == policy; });
  };
  const bool was_released = std::ranges::any_of(
      tickets, [&](const Ticket& ticket) { return ticket.number == own && ticket.is_done; });
  if (before == Turn::superseded || was_released || has_later(Policy::cancel_earlier))
    return Turn::superseded;
  const auto ahead = std::ranges::count_if(tickets, [&](const Ticket& ticket) {
    const bool counts = concurrency.policy == Policy::cancel_earlier
                            ? ticket.age <= patience_to_cancel
                            : ticket.silence || ticket.age <= ticket_life;
    return ticket.number < own && !ticket.is_done && counts;
  });
  if (before == Turn::held || ahead < concurrency.limit) return Turn::held;
  return has_later(Policy::replace_waiting) ? Turn::superseded : Turn::waiting;
}

Turns::Turns(Cluster& cluster, const std::string& project, std::string run_id, bool has_slurm)
    : link_(cluster, ""),
      folder_("projects/" + project_key(project) + "/turns/"),
      run_id_(std::move(run_id)),
      has_slurm_(has_slurm) {
  cluster.load("remote/pipelines.sh");
}

void Turns::show_presence() {
  if (login_ == link_.cluster().logins()) return;
  if (login_) no_release_before_ = Clock::now() + 2 * longest_silence;
  link_.require("take a turn in a concurrency group",
                link_.send_outside({"show_presence", folder_, run_id_}));
  login_ = link_.cluster().logins();
}

/// Marks as done each earlier member whose bridge is gone and whose jobs have ended.
void Turns::release_abandoned(const std::string& group, std::vector<Ticket>& tickets, std::int64_t own) {
  if (Clock::now() < std::max(no_release_before_, next_release_[group])) return;
  for (auto& ticket : tickets) {
    if (ticket.number >= own || ticket.is_done || !ticket.silence ||
        (*ticket.silence < doubtful_silence && ticket.age < longest_silence))
      continue;
    const Reply reply = link_.await(
        link_.send_outside({"release_ticket", group, std::to_string(ticket.number),
                            *ticket.silence > longest_silence ? "gone" : "", has_slurm_ ? "slurm" : ""}));
    ticket.is_done = reply.ok();
    // This asks Slurm's controller, so a long wait asks less often.
    next_release_[group] = Clock::now() + std::min(ticket.age / 10, Seconds(15));
  }
}

void Turns::renew(Place& place, bool is_done) {
  show_presence();
  const std::string mark =
      policy_marks[static_cast<std::size_t>(place.concurrency.policy)] + (is_done ? " done" : " live");
  const std::string group = folder_ + sha256_hex(place.concurrency.group).substr(0, 20);
  const Reply reply = link_.require("take a turn in a concurrency group",
                                    link_.send_outside({"renew_ticket", group, place.owner, mark, run_id_}));
  std::vector<Ticket> tickets;
  std::optional<std::int64_t> own;
  for (const auto& line : split_lines(reply.out)) {
    const Strings fields = split(line, ' ');
    const auto policy = fields.size() == 6 ? std::ranges::find(policy_marks, fields[3]) : policy_marks.end();
    if (policy == policy_marks.end())
      throw Error("a concurrency group has a member of a newer format: " + line, "upgrade slurm-bridge");
    tickets.push_back({parse_integer(fields[0]).value_or(0), Seconds(parse_integer(fields[1]).value_or(0)),
                       static_cast<Policy>(policy - policy_marks.begin()), fields[4] == "done"});
    if (const auto silence = parse_integer(fields[5])) tickets.back().silence = Seconds(*silence);
    if (fields[2] == place.owner) own = tickets.back().number;
  }
  if (own && !is_done && place.turn == Turn::waiting) release_abandoned(group, tickets, *own);
  if (own) place.turn = decide_turn(tickets, *own, place.concurrency, place.turn);
  // Many places are each renewed less often, so that the login node's load stays the same.
  place.due = Clock::now() +
              std::clamp<Milliseconds>(renewal_pause * places_.size() / 4, renewal_pause, ticket_life / 4);
}

Turns::Place& Turns::join(const Concurrency& concurrency) {
  Place& place = places_.emplace_back(Place{concurrency, random_hex(16)});
  renew(place, false);
  if (place.turn == Turn::waiting && concurrency.policy != Policy::queue)
    log::info("waiting for an earlier member of the concurrency group");
  return place;
}

void Turns::leave(Place& place) {
  renew(place, true);
  const auto next = std::ranges::find_if(places_, [&](const Place& other) {
    return &other != &place && other.turn == Turn::waiting &&
           other.concurrency.group == place.concurrency.group;
  });
  if (next != places_.end()) next->due = {};
  places_.remove_if([&](const Place& other) { return &other == &place; });
}

void Turns::leave_all() noexcept {
  try {
    while (!places_.empty() && link_.cluster().is_connected()) leave(places_.back());
  } catch (const std::exception& error) {
    log::debug("{}", error.what());
  }
}

void Turns::renew_due() {
  for (auto& place : places_) {
    if (place.due <= Clock::now()) renew(place, false);
  }
}

}  // namespace bridge::ci
