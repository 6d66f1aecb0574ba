#include "support/stream.hpp"

#include <utility>

#include "support/signals.hpp"

namespace bridge {

Output run_to_end(CommandStream& command, std::string_view input) {
  Output output;
  bool closed = false;
  do {
    check_interrupt();
    if (input.empty() && !std::exchange(closed, true)) command.close_input();
  } while (command.exchange(input, output.out, output.err, Milliseconds(200)));
  output.status = command.exit_status().value_or(-1);
  return output;
}

}  // namespace bridge
