#include "support/format_version.hpp"

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/json.hpp"

namespace bridge {

void check_format_version(std::int64_t version, int newest, const std::string& what) {
  if (version <= newest) return;
  throw Error(fmt::format("{} has format version {}, and this release reads up to {}", what, version, newest),
              "upgrade slurm-bridge");
}

void check_document_version(const Json& document, int newest, const std::string& what,
                            const std::string& repair) {
  const auto version = document.find("format_version");
  if (version == document.end() || !version->is_number_integer()) throw Error(what + " is damaged", repair);
  check_format_version(version->get<std::int64_t>(), newest, what);
}

}  // namespace bridge
