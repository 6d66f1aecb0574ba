#pragma once

#include <list>

#include "bridge/ci/pipeline.hpp"
#include "bridge/run/run_link.hpp"

namespace bridge::ci {

enum class Turn { waiting, held, superseded };

/// A member of a concurrency group, in this run or another.
struct Ticket {
  std::int64_t number = 0;
  /// Since its bridge last renewed it.
  Seconds age{0};
  Concurrency::Policy policy = Concurrency::Policy::queue;
  bool is_done = false;
};

/// How the member with this number stands, given how it stood `before`.
Turn decide_turn(const std::vector<Ticket>& tickets, std::int64_t own, const Concurrency& concurrency,
                 Turn before);

/// Keeps this run's places in concurrency groups. The groups are folders below a cluster's root, so that runs
/// from any machine meet there.
class Turns {
public:
  struct Place {
    Concurrency concurrency;
    std::string owner;
    Turn turn = Turn::waiting;
    Clock::time_point due{};
  };

  Turns(Cluster& cluster, const std::string& project);

  Place& join(const Concurrency& concurrency);
  void leave(Place& place);
  /// For a run that ends early. It never throws: a place that is not given up runs out by itself.
  void leave_all() noexcept;
  /// Renews the places that are due, and learns how they stand.
  void renew_due();

private:
  void renew(Place& place, bool is_done);

  RunLink link_;
  std::string folder_;
  std::list<Place> places_;
};

}  // namespace bridge::ci
