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
  /// Uploads with the same key and name use the same temporary file, so a retry replaces what a broken upload
  /// has left. The key must be unique to this sender. If it is empty, a new one is made.
  std::string retry_key;
  /// The folder for the temporary file, relative to the server's folder; empty to put it beside the target.
  /// The upload fails if this folder is gone. rsync uses it only for a file at the top level.
  std::string staging;
  /// Whether every try with `retry_key` has the same content, so that one may go on where the last broke off.
  bool may_resume = false;
};

struct ServerFile {
  /// Below the folder that was listed, which itself is ".".
  std::string name;
  bool is_folder = false;
  std::uint64_t size = 0;
  UnixTime modified = 0;
};
using ServerFiles = std::vector<ServerFile>;

/// The files of one destination, whichever protocol reaches them.
class FileServer {
public:
  virtual ~FileServer() = default;
  /// Copies those of the files that exist into a local folder.
  virtual void get(const Strings& names, const fs::path& folder) = 0;
  /// Each file appears whole or not at all. It, and each folder made for it, is readable by everyone.
  virtual void put(const std::vector<Upload>& uploads) = 0;

  enum class Claim { granted, taken, unsupported };
  /// Creates an empty folder as a lock between machines. A temporary failure also gives `taken`.
  virtual Claim claim(const std::string& name) = 0;
  /// Removes a folder and its content, as far as the account's rights allow.
  virtual void remove_tree(const std::string& name) = 0;
  /// All that is in a folder, at any depth; empty if it is missing. Nothing if the server does not tell.
  virtual std::optional<ServerFiles> list(const std::string& name) = 0;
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

/// Logs in with the credentials of `endpoint`. Null for a folder on this machine.
std::shared_ptr<Connection> connect_to_server(const Destination& destination, Endpoint endpoint);
/// `Protocol::automatic` tries sftp, rsync and scp, in that order.
std::unique_ptr<FileServer> open_file_server(const std::shared_ptr<Connection>& connection,
                                             const Destination& destination, Protocol protocol);

}  // namespace bridge
