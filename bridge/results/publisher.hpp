#pragma once

#include "bridge/results/index.hpp"
#include "transfer/file_server.hpp"

namespace bridge::results {

struct PublishOptions {
  Destination to;
  /// Its host is that of `to`.
  Endpoint credentials;
  Protocol via = Protocol::automatic;
  bool gzip = false;

  /// What no job's stage may hold: the server's keys, or the folder that stands for a server.
  std::vector<fs::path> own_files() const;
};

/// A local file, and its entry in the server's index. It gets a twin if the entry names a series.
struct Publication {
  fs::path source;
  IndexEntry entry;
};

/// Puts results on a server by way of an outbox in the state folder, where they wait while it is down.
class Publisher {
public:
  explicit Publisher(PublishOptions options);

  const PublishOptions& options() const { return options_; }
  /// Copies the files into the outbox. `known` describes their commits.
  void enqueue(const std::vector<Publication>& publications, const Index& known);
  bool has_backlog() const;
  /// Sends the whole outbox, and returns the names written. Logs in only if there is something to send.
  Strings flush();
  /// Writes one file that the index does not list.
  void put(const Upload& upload);
  /// Downloads the results that `local` lacks into `folder`, and returns their index.
  Index fetch_missing(const Index& local, const fs::path& folder);

private:
  FileServer& server();
  /// Nothing if the server lets nothing be read.
  std::optional<Index> server_index();
  Strings send(const Index& batch, const std::map<std::string, fs::path>& sources);

  PublishOptions options_;
  fs::path outbox_;
  std::unique_ptr<FileServer> server_;
  bool write_only_ = false;
};

}  // namespace bridge::results
