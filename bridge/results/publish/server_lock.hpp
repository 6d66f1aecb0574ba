#pragma once

#include "transfer/file_servers/file_server.hpp"

namespace bridge::results {

/// Lets one publisher at a time change a server's index.
///
/// The lock is a folder on the server, and its holder has the only folder inside it. The holder uploads into
/// that inner folder and renames from there. So it is always safe to remove a lock: its holder's next rename
/// fails, and it starts again.
class ServerLock {
public:
  /// `owner` is a name that no other live publisher has. A lock under that name is left from an earlier try.
  explicit ServerLock(std::string owner) : owner_(std::move(owner)) {}

  /// Calls `change` with the holder's folder, for `Upload::staging`, and again if the lock was taken away
  /// meanwhile. The folder is empty where the server cannot lock.
  void hold(FileServer& server, const std::function<void(const std::string&)>& change);

private:
  /// The name of the holder's folder; empty if the server cannot lock.
  std::string acquire(FileServer& server) const;

  std::string owner_;
  /// How long another's lock may stay unchanged before its holder counts as dead.
  Seconds patience_ = silence_limit();
};

/// Between `least` and twice as many milliseconds, so that competing publishers do not retry at the same
/// moment.
Milliseconds random_pause(unsigned least);

}  // namespace bridge::results
