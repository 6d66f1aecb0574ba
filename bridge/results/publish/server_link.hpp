#pragma once

#include "transfer/file_servers/file_server.hpp"

namespace bridge::results {

/// The connection to a results server. It logs in on first use, and again when the link breaks.
class ServerLink {
public:
  ServerLink(Destination to, Endpoint credentials, Protocol via)
      : to_(std::move(to)), credentials_(std::move(credentials)), via_(via) {}

  /// Calls `work`, and again after each new login, so it must be safe to repeat.
  void use(const std::function<void(FileServer&)>& work);
  /// Logs out.
  void close();

private:
  Destination to_;
  Endpoint credentials_;
  Protocol via_;
  std::unique_ptr<FileServer> server_;
  int logins_ = 0;
};

}  // namespace bridge::results
