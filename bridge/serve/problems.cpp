#include "bridge/serve/problems.hpp"

#include <utility>

#include "support/log.hpp"

namespace bridge::serve {

bool Problems::attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    report(error);
    return false;
  }
}

void Problems::report(const Error& error) {
  if (current_.insert(error.what()).second && !previous_.contains(error.what()))
    log::failure(error.what(), error.hint());
}

bool Problems::end_pass() {
  if (current_.empty() && !previous_.empty()) log::info("all is in order again");
  previous_ = std::exchange(current_, {});
  return !previous_.empty();
}

}  // namespace bridge::serve
