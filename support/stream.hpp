#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/time.hpp"

namespace bridge {

/// The three streams of a running command, here or on another machine.
class CommandStream {
public:
  virtual ~CommandStream() = default;

  /// Sends what it can of `input`, which it shortens, and appends what has come (a bounded amount) to `out`
  /// and `err`. Waits at most `wait` for any of that. One call does all three, because writing without
  /// reading deadlocks. Returns false once the command's output has ended.
  virtual bool exchange(std::string_view& input, std::string& out, std::string& err, Milliseconds wait) = 0;
  virtual void close_input() = 0;
  /// After the output has ended: the exit code (128 + N for a signal), or nothing if none was reported.
  virtual std::optional<int> exit_status() = 0;
};

struct Output {
  /// -1 if the command ended without reporting one.
  int status = -1;
  std::string out;
  std::string err;

  bool ok() const { return status == 0; }
};

/// Feeds `input`, closes it, and collects everything.
Output run_to_end(CommandStream& command, std::string_view input = {});

}  // namespace bridge
