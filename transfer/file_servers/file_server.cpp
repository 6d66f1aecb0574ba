#include "transfer/file_servers/file_server.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/environment.hpp"
#include "support/log.hpp"
#include "transfer/file_servers/file_protocols.hpp"

namespace bridge {
namespace {

class LocalFolder final : public FileServer {
public:
  explicit LocalFolder(fs::path folder) : folder_(std::move(folder)) {}

  void get(const Strings& names, const fs::path& folder) override {
    for (const auto& name : names) {
      if (fs::exists(folder_ / name)) copy_whole(folder_ / name, folder / name);
    }
  }

  void put(const std::vector<Upload>& uploads) override {
    for (const auto& upload : uploads) {
      const fs::path target = folder_ / upload.name;
      make_folder(target.parent_path());
      const fs::path partial = partial_name(folder_, upload);
      try {
        copy_readable(upload.source, partial, target);
      } catch (const Error&) {
        ::unlink(partial.c_str());
        throw;
      }
    }
  }

  Claim claim(const std::string& name) override {
    make_folder(folder_);
    if (::mkdir((folder_ / name).c_str(), 0777) == 0) return Claim::granted;
    if (errno == EEXIST || errno == ENOENT) return Claim::taken;
    throw system_error("cannot make the folder " + (folder_ / name).string());
  }

  void remove_tree(const std::string& name) override {
    std::error_code failure;
    fs::remove_all(folder_ / name, failure);
    if (failure == std::errc::permission_denied)
      fs::rename(folder_ / name, discarded_name(folder_ / name), failure);
  }

  std::optional<ServerFiles> list(const std::string& name) override {
    const fs::path top = folder_ / name;
    std::error_code failure;
    fs::recursive_directory_iterator item(top, fs::directory_options::skip_permission_denied, failure);
    if (failure) return ServerFiles();
    ServerFiles files{{".", true}};
    for (; item != fs::recursive_directory_iterator(); item.increment(failure)) {
      struct stat status{};
      if (::stat(item->path().c_str(), &status) != 0) continue;
      files.push_back({item->path().lexically_relative(top), S_ISDIR(status.st_mode),
                       static_cast<std::uint64_t>(status.st_size), status.st_mtime});
    }
    return files;
  }

private:
  static void copy_readable(const fs::path& source, const fs::path& partial, const fs::path& target) {
    Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644));
    if (!file) throw system_error("cannot write " + target.string());
    ::fchmod(file.get(), 0644);
    stream_file(source, [&](std::string_view piece) { write_all(file.get(), piece, target); });
    if (!file.close() || ::rename(partial.c_str(), target.c_str()) != 0)
      throw system_error("cannot write " + target.string());
  }

  static void make_folder(const fs::path& folder) {
    if (fs::is_directory(folder)) return;
    make_folder(folder.parent_path());
    create_folders(folder);
    fs::permissions(folder, fs::perms(0755), fs::perm_options::add);
  }

  fs::path folder_;
};

Destination parse_url(const std::string& text, std::size_t scheme_end) {
  if (!contains_item({"ssh", "sftp", "scp"}, text.substr(0, scheme_end))) {
    throw Error("cannot publish to '" + text + "'",
                "write [USER@]HOST:DIR, ssh://USER@HOST:PORT/DIR or a local folder");
  }
  const auto [host, path] = split_once(text.substr(scheme_end + 3), '/');
  return {host, path.empty() || path.starts_with('~') ? path : "/" + path};
}

}  // namespace

std::optional<Protocol> parse_protocol(std::string_view name) {
  if (name == "sftp") return Protocol::sftp;
  if (name == "scp") return Protocol::scp;
  if (name == "rsync") return Protocol::rsync;
  return std::nullopt;
}

Destination Destination::parse(const std::string& text) {
  const auto invalid = [&] {
    return Error("'" + text + "' is not a place to publish to",
                 "write [USER@]HOST:DIR, ssh://USER@HOST:PORT/DIR or a local folder");
  };
  if (text.empty() || printable(text) != text) throw invalid();
  const auto bracket = text.find("]:");
  const auto colon = bracket == std::string::npos ? text.find(':') : bracket + 1;
  Destination destination;
  if (const auto scheme_end = text.find("://");
      scheme_end != std::string::npos && scheme_end == text.find(':')) {
    destination = parse_url(text, scheme_end);
  } else if (colon != std::string::npos && text.find('/') > colon) {
    destination = {text.substr(0, colon), text.substr(colon + 1)};
  } else if (contains(text, "@") && text.find('@') < text.find('/')) {
    throw invalid();  // A forgotten colon must not publish to a local folder.
  } else {
    return {"", (fs::absolute(expand_home(text)) / "").lexically_normal().parent_path()};
  }
  if (destination.host.empty()) throw invalid();
  std::string& folder = destination.folder;
  if (folder == "~" || folder.starts_with("~/")) folder.erase(0, 2);
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  if (folder.empty()) folder = ".";
  return destination;
}

std::string Destination::description() const {
  return host.empty() ? folder : host + ":" + folder;
}

std::shared_ptr<Connection> connect_to_server(const Destination& destination, Endpoint endpoint) {
  if (destination.host.empty()) return nullptr;
  endpoint.host = destination.host;
  return connect(endpoint);
}

std::unique_ptr<FileServer> open_file_server(const std::shared_ptr<Connection>& connection,
                                             const Destination& destination, Protocol protocol) {
  if (destination.host.empty()) return std::make_unique<LocalFolder>(destination.folder);
  Strings refusals;
  for (const auto& [candidate, open] :
       {std::pair(Protocol::sftp, &open_sftp), std::pair(Protocol::rsync, &open_rsync),
        std::pair(Protocol::scp, &open_scp)}) {
    if (protocol != Protocol::automatic && protocol != candidate) continue;
    try {
      return open(connection, destination);
    } catch (const ProtocolRefused& refusal) {
      log::debug("{}", refusal.what());
      refusals.emplace_back(refusal.what());
    }
  }
  // A link that breaks during a protocol's greeting looks like a refusal. Running a command tells the two
  // apart.
  if (Conversation(connection->exec("true")).finish().status < 0) throw broken_link(destination);
  throw Error("cannot publish to " + destination.host + ": " + join(refusals, "; "),
              protocol == Protocol::automatic
                  ? "allow the account sftp, scp or rsync"
                  : "leave out --via, and the bridge uses what the server allows");
}

}  // namespace bridge
