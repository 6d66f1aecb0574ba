#pragma once

#include "support/text.hpp"
#include "transfer/connection.hpp"

namespace bridge {

enum class Protocol { automatic, sftp, scp, rsync };
std::optional<Protocol> parse_protocol(std::string_view name);

/// A folder on a server, or on this machine.
struct Destination {
  /// [USER@]HOST[:PORT]; empty for this machine.
  std::string host;
  /// On a server, a relative one starts in the account's home.
  std::string folder;

  /// "[USER@]HOST:DIR", "ssh://USER@HOST:PORT/DIR" or a local path.
  static Destination parse(const std::string& text);
  std::string description() const;
};

struct Upload {
  fs::path source;
  /// Below the server's folder.
  std::string name;
  /// Uploads with one key and name share a temporary file, so a second try replaces what a broken one has
  /// left. No other sender may have the key. Empty for a new one.
  std::string retry_key;
};

/// The files of one destination, whichever protocol reaches them.
class FileServer {
public:
  virtual ~FileServer() = default;
  /// Copies those of the files that exist into a local folder.
  virtual void get(const Strings& names, const fs::path& folder) = 0;
  /// Each file appears whole or not at all. It, and each folder made for it, is readable by everyone.
  virtual void put(const std::vector<Upload>& uploads) = 0;

  enum class Claim { granted, taken, unsupported };
  /// Makes an empty folder as a lock between machines.
  virtual Claim claim(const std::string& /*name*/) { return Claim::unsupported; }
  virtual void release(const std::string& /*name*/) {}
};

/// The server does not offer this protocol.
class ProtocolRefused : public Error {
public:
  using Error::Error;
};

/// The account may write files, and not read them.
class WriteOnlyServer : public Error {
public:
  using Error::Error;
};

/// Logs in with the credentials of `endpoint`. `Protocol::automatic` tries sftp, rsync and scp, in that
/// order.
std::unique_ptr<FileServer> open_file_server(const Destination& destination, Endpoint endpoint,
                                             Protocol protocol);

}  // namespace bridge
