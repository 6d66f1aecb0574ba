#include "support/error.hpp"

#include <cerrno>
#include <system_error>

namespace bridge {

Error system_error(const std::string& what) {
  const int code = errno;
  const bool full = code == ENOSPC || code == EDQUOT;
  return Error(what + ": " + std::generic_category().message(code),
               full ? "free some space on this machine, then run the command again" : "");
}

}  // namespace bridge
