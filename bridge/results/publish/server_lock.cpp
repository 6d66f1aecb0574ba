#include "bridge/results/publish/server_lock.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge::results {
namespace {

constexpr const char* server_lock_name = ".slurm-bridge-lock";

Strings holders_in(const ServerFiles& content) {
  Strings holders;
  for (const auto& file : content) {
    if (file.name != "." && !contains(file.name, "/")) holders.push_back(file.name);
  }
  return holders;
}

/// A description of the lock's content that changes as long as its holder uploads, however slowly.
std::set<std::string> progress_in(const ServerFiles& content) {
  std::set<std::string> progress;
  for (const auto& file : content) progress.insert(fmt::format("{} {}", file.name, file.size));
  return progress;
}

}  // namespace

Milliseconds random_pause(unsigned least) {
  return Milliseconds(least + std::random_device()() % least);
}

std::string ServerLock::acquire(FileServer& server) const {
  constexpr int most_failures = 20;
  std::set<std::string> last_progress;
  auto last_change = Clock::now();
  unsigned pause = 20;
  for (int failures = 0; failures < most_failures; pause = std::min(pause * 2, 400U)) {
    const auto claim = server.claim(server_lock_name);
    if (claim == FileServer::Claim::unsupported) return {};
    const bool is_granted = claim == FileServer::Claim::granted;
    std::string holder = owner_ + "-" + random_hex(8);
    if (is_granted) server.claim(fs::path(server_lock_name) / holder);
    const auto content = server.list(server_lock_name);
    if (!content) {
      if (is_granted) server.remove_tree(server_lock_name);
      return {};
    }
    const Strings holders = holders_in(*content);
    if (holders == Strings{holder}) return holder;

    if (auto progress = progress_in(*content); progress != last_progress) {
      last_progress = std::move(progress);
      last_change = Clock::now();
    }
    const bool is_ours = is_granted || std::ranges::any_of(holders, [&](const auto& name) {
                           return name.starts_with(owner_);
                         });
    const bool is_left_over = !content->empty() && (is_ours || Clock::now() - last_change > patience_);
    if (is_left_over) server.remove_tree(server_lock_name);
    failures = is_left_over || content->empty() ? failures + 1 : 0;
    pause_for(random_pause(pause));
  }
  throw Error(fmt::format("cannot make or remove the folder {} on the results server", server_lock_name),
              "check that the account may write there, and that the disk has room");
}

void ServerLock::hold(FileServer& server, const std::function<void(const std::string&)>& change) {
  constexpr int most_tries = 10;
  for (int tries = 1;; ++tries) {
    const std::string holder = acquire(server);
    if (holder.empty()) return change({});
    try {
      change(fs::path(server_lock_name) / holder);
      return server.remove_tree(server_lock_name);
    } catch (const LinkError&) {
      throw;
    } catch (const Error& error) {
      const bool is_held =
          contains_item(holders_in(server.list(server_lock_name).value_or(ServerFiles())), holder);
      if (is_held) server.remove_tree(server_lock_name);
      if (is_held || tries == most_tries) throw;
      log::debug("another publisher took the lock away: {}", error.what());
    }
    // Wait longer next time, so that two slow publishers do not take the lock from each other for ever.
    patience_ *= 2;
  }
}

}  // namespace bridge::results
