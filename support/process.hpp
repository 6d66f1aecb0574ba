#pragma once

#include <sys/types.h>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/stream.hpp"
#include "support/text.hpp"

namespace bridge {

struct ProcessOptions {
  /// Empty: the bridge's own.
  fs::path folder;
  /// Instead of the bridge's own.
  std::optional<Variables> environment;
  /// Its own session: no terminal, and a Ctrl-C meant for the bridge does not reach it.
  bool own_session = false;
  /// It gets the bridge's three streams instead of pipes.
  bool inherits_streams = false;
};

/// A child process with pipes for its three streams. It is killed if it outlives this object.
class Process final : public CommandStream {
public:
  explicit Process(const Strings& command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  ~Process() override;

  bool exchange(std::string_view& input, std::string& out, std::string& err, Milliseconds wait) override;
  void close_input() override;
  std::optional<int> exit_status() override;
  /// The exit code if the process has ended; does not wait.
  std::optional<int> poll_exit();
  /// With `own_session`, reaches its whole process group.
  void signal(int number);

private:
  std::optional<int> reap(int flags);

  pid_t pid_ = 0;
  bool own_session_;
  std::optional<int> status_;
  Descriptor in_;
  Descriptor out_;
  Descriptor err_;
};

Output run_process(const Strings& command, const ProcessOptions& options = {}, std::string_view input = {});

}  // namespace bridge
