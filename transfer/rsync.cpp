#include <map>
#include <set>

#include "support/process.hpp"
#include "support/signals.hpp"
#include "templates/templates.hpp"
#include "transfer/file_protocols.hpp"

namespace bridge {
namespace {

/// Stands for the server's folder in rsync's arguments, since its releases differ in how they quote one.
constexpr std::string_view rsync_folder_mark = "SLURM_BRIDGE_FOLDER";

struct RsyncOutcome {
  bool ok = false;
  /// Whether an rsync spoke on the other side.
  bool answered = false;
  std::string messages;
};

/// Passes on what `from` has said.
void forward_output(Conversation& from, Conversation& to) {
  std::string& said = from.heard().out;
  std::string_view rest = said;
  to.exchange(rest, Milliseconds(to.heard().out.empty() ? 1 : 0));
  said.erase(0, said.size() - rest.size());
}

class RsyncServer final : public FileServer {
public:
  RsyncServer(std::shared_ptr<Connection> connection, Destination destination)
      : connection_(std::move(connection)), destination_(std::move(destination)) {
    if (!find_program("rsync")) throw ProtocolRefused("rsync is not installed on this machine");
    write_file(scratch_.path() / "link.sh", template_text("remote/rsync_link.sh"));
    create_folders(empty_folder());
    if (!run(".", {"--dry-run", "--dirs", empty_folder(), remote()}).answered)
      throw ProtocolRefused("it does not offer rsync");
  }

  void get(const Strings& names, const fs::path& folder) override {
    const fs::path list = scratch_.path() / "names";
    write_file(list, join(names, "\n") + "\n");
    create_folders(folder);
    const RsyncOutcome outcome =
        run(destination_.folder, {"--ignore-times", "--ignore-missing-args", "--files-from=" + list.string(),
                                  remote(), fs::absolute(folder) / ""});
    if (outcome.ok || contains(outcome.messages, "No such file")) return;
    if (contains(outcome.messages, "write-only"))
      throw WriteOnlyServer(destination_.host + " does not let rsync read");
    throw server_refusal("read", destination_, outcome.messages);
  }

  void put(const std::vector<Upload>& uploads) override {
    const TemporaryFolder links;
    std::map<fs::path, fs::path> sources;
    for (const auto& upload : uploads) {
      const fs::path target = fs::path(destination_.folder) / upload.name;
      const fs::path& source =
          sources.try_emplace(target.parent_path(), links.path() / std::to_string(sources.size()))
              .first->second;
      create_folders(source);
      fs::create_symlink(fs::absolute(upload.source), source / target.filename());
    }
    for (const auto& [folder, source] : sources) {
      make_folder(folder);
      // Naming the folder itself would change the mode of the server's.
      Strings arguments{"--copy-links", "--ignore-times", "--perms", "--chmod=F644"};
      for (const auto& link : fs::directory_iterator(source)) arguments.push_back(link.path());
      arguments.push_back(remote());
      const RsyncOutcome outcome = run(folder, arguments);
      if (!outcome.ok) throw server_refusal("write", destination_, outcome.messages);
    }
  }

private:
  static std::string remote() { return "server:" + std::string(rsync_folder_mark) + "/"; }
  std::string empty_folder() const { return scratch_.path() / "empty/"; }

  /// rsync makes only the last part of a path, and says when it has.
  void make_folder(const fs::path& folder) {
    if (folder.empty() || !known_folders_.insert(folder).second) return;
    const Strings arguments{"--dirs", "--itemize-changes", empty_folder(), remote()};
    RsyncOutcome outcome = run(folder, arguments);
    if (!outcome.ok) {
      make_folder(folder.parent_path());
      outcome = run(folder, arguments);
    }
    if (contains(outcome.messages, "cd+++"))
      outcome = run(folder, {"--dirs", "--perms", "--chmod=D755", empty_folder(), remote()});
    if (!outcome.ok)
      throw server_refusal("make the folder " + folder.string(), destination_, outcome.messages);
  }

  RsyncOutcome run(const fs::path& folder, const Strings& arguments) {
    // rrsync serves one client at a time.
    const auto deadline = Clock::now() + silence_limit();
    for (;; pause_for(Milliseconds(200))) {
      RsyncOutcome outcome = run_once(folder, arguments);
      if (!contains(outcome.messages, "Another instance of rrsync") || Clock::now() > deadline)
        return outcome;
    }
  }

  RsyncOutcome run_once(const fs::path& folder, const Strings& arguments) {
    Strings command{"sh", scratch_.path() / "link.sh", "start"};
    append(command, arguments);
    Conversation client(std::make_unique<Process>(
        command, ProcessOptions{.environment = Variables{{"PATH", search_path()}}, .own_session = true}));
    std::string server_command;
    for (std::string byte; (byte = client.receive(1)) != "\n"; server_command += byte) {
      if (byte.empty())
        throw Error("rsync failed: " + client.finish().err, "publish with --via sftp or --via scp");
    }
    Conversation server(connection_->exec(
        replace_all(server_command, rsync_folder_mark, escape_remote_word(folder.string()))));

    // rsync opens with its protocol's version, as four bytes.
    server.send(client.receive(4));
    const std::string version = server.receive(4);
    const bool answered = version.size() == 4 && version[0] != 0 && version.ends_with(std::string(3, '\0'));
    if (answered) client.send(version);
    const auto is_over = [](Conversation& one, Conversation& other) {
      return one.has_ended() && (one.heard().out.empty() || other.has_ended());
    };
    while (answered && !is_over(client, server) && !is_over(server, client)) {
      constexpr std::size_t most_held = 1 << 20;
      if (server.heard().out.size() < most_held) forward_output(client, server);
      if (client.heard().out.size() < most_held || !server.heard().out.empty())
        forward_output(server, client);
    }
    const Output there = server.finish();
    const Output here = client.finish();
    if (answered && !here.ok() && (there.status < 0 || there.status == 255)) {
      throw LinkError("the connection to " + destination_.host + " broke", "run the command again");
    }
    return {answered && here.ok() && there.ok(), answered, there.err + here.err};
  }

  /// Under cron the PATH may lack rsync's folder, or be unset.
  static std::string search_path() {
    return find_program("rsync")->parent_path().string() + ":/usr/bin:/bin";
  }

  std::shared_ptr<Connection> connection_;
  Destination destination_;
  TemporaryFolder scratch_;
  std::set<fs::path> known_folders_;
};

}  // namespace

std::unique_ptr<FileServer> open_rsync(std::shared_ptr<Connection> connection,
                                       const Destination& destination) {
  return std::make_unique<RsyncServer>(std::move(connection), destination);
}

}  // namespace bridge
