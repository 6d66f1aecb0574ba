#pragma once

#include <functional>
#include <set>

#include "support/error.hpp"

namespace bridge::serve {

/// Reports what goes wrong in a pass and lets the pass go on. A lasting problem is reported once.
class Problems {
public:
  /// False if `work` has thrown an `Error`.
  bool attempt(const std::function<void()>& work);
  void report(const Error& error);
  /// Forgets the problems that the pass has not met again. Returns whether it has met any.
  bool end_pass();

private:
  std::set<std::string> current_;
  std::set<std::string> previous_;
};

}  // namespace bridge::serve
