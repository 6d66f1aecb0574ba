#pragma once

#include <list>

#include "bridge/serve/ledger.hpp"
#include "bridge/serve/plan.hpp"

namespace bridge::serve {

/// Polls a CI service, and gives each of its jobs that is ours an allocation.
class Server {
public:
  /// The first site takes the jobs whose labels name none.
  Server(Service& service, const Config& config, const std::vector<Site>& sites);

  /// One pass, which leaves its allocations in the queue. False if it has met a problem.
  bool serve_once();
  /// Returns after SIGINT or SIGTERM, and leaves the allocations to the next start.
  void serve_until_stopped();

private:
  struct ServedSite {
    ServedSite(const Site& site, const Service& service) : ledger(site, service) {}

    Ledger ledger;
    /// Its share of the current backlog.
    std::vector<CiJob> jobs;
    /// Set while it is left alone after a fault, since sites ban an address that keeps failing to log in.
    std::optional<Error> fault;
    Clock::time_point retry_at;
    Seconds pause{0};
  };

  bool pass(bool is_only_pass);
  void on_site(ServedSite& site, const std::function<void()>& work);
  void distribute(const Backlog& backlog);
  void serve_site(ServedSite& site, const Backlog& backlog);
  void start(Ledger& ledger, const Plan::Start& start);
  void withdraw(Ledger& ledger, const Allocation& allocation);
  void refuse(const CiJob& job, const Error& reason);
  JobSpec spec_of(const CiJob& job, const Allocation& allocation, const Site& site) const;
  void follow_until(Clock::time_point end);

  Service& service_;
  const Config& config_;
  std::list<ServedSite> sites_;
  Problems problems_;
  bool has_runners_ = false;
  /// How many polls in a row have read no source.
  int failed_polls_ = 0;
};

}  // namespace bridge::serve
