#pragma once

#include "bridge/results/publish/outbox.hpp"
#include "bridge/results/publish/server_link.hpp"

namespace bridge::results {

struct PublishOptions {
  Destination to;
  /// Its host is that of `to`.
  Endpoint credentials;
  Protocol via = Protocol::automatic;
  bool gzip = false;

  /// The files that must never be staged: the server's keys, or the local folder that serves as the server.
  std::vector<fs::path> own_files() const;
};

/// Puts results on a server by way of an outbox in the state folder, where they wait while it is down.
class Publisher {
public:
  explicit Publisher(PublishOptions options);

  const PublishOptions& options() const { return options_; }
  /// Copies the files into the outbox. `known` describes their commits.
  void enqueue(const std::vector<Publication>& publications, const Index& known);
  bool has_backlog() const { return !outbox_.is_empty(); }
  /// Sends the whole outbox, and returns the names written. Logs in only if there is something to send.
  Strings flush();
  /// Writes one file that the index does not list.
  void put(Upload upload);
  /// Merges the server's conclusions into those in `folder`, and sends the result.
  void exchange_conclusions(const fs::path& folder);
  /// Downloads into `folder` the server's conclusions and the results that `local` lacks. Returns their
  /// index.
  Index fetch_missing(const Index& local, const fs::path& folder);
  /// Makes the server's index list exactly the files that are there, and returns how many results it has.
  std::size_t rebuild_index(const fs::path& repository);

private:
  /// Nothing if the server lets nothing be read.
  std::optional<Index> read_index(FileServer& server);
  Strings send_files(const Backlog& backlog);
  /// Adds the backlog to the index and renews its "latest" copies. Returns the names of those copies.
  Strings update_index(FileServer& server, const Backlog& backlog, const std::string& staging);

  PublishOptions options_;
  Outbox outbox_;
  ServerLink link_;
  bool write_only_ = false;
};

}  // namespace bridge::results
