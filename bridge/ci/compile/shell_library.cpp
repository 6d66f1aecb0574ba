#include "bridge/ci/compile/shell_library.hpp"

#include <algorithm>
#include "support/text.hpp"
#include "templates/templates.hpp"

namespace bridge::ci {

std::string library_for(const std::string& code) {
  static const std::vector<std::pair<std::string, Strings>> parts{
      {"ci/expressions.sh", {}},
      {"ci/job.sh", {}},
      {"job/mask.sh", {}},
      {"ci/masks.sh", {}},
      {"ci/log.sh", {}},
      {"ci/steps.sh", {}},
      {"ci/github.sh",
       {"sb_run_step", "sb_run_replacement", "sb_begin_action", "sb_end_action", "sb_leave_out"}},
      {"ci/hooks.sh", {"sb_run_command"}},
      {"ci/buildkite.sh", {"sb_install_agent"}},
      {"ci/checkout.sh", {"sb_checkout"}},
      {"ci/artifacts.sh", {"load_artifact"}},
      {"ci/cache.sh", {"sb_restore_cache", "sb_save_cache"}},
      {"ci/ssh_key.sh", {"sb_install_ssh_key"}},
      {"ci/files.sh", {"sb_hash_files", "sb_read_patterns", "sb_find "}},
      {"ci/store.sh", {"sb_ask", "sb_post", "sb_given", "sb_read_records"}},
      {"job/container.sh", {"  sb_container "}}};
  std::string library;
  for (const auto& [name, marks] : parts) {
    const auto is_called = [&](const std::string& mark) {
      return contains(code, mark) || contains(library, mark);
    };
    if (marks.empty() || std::ranges::any_of(marks, is_called)) {
      // The first line is for shellcheck.
      library += split_once(template_text(name), '\n').second + "\n";
    }
  }
  return library;
}

}  // namespace bridge::ci
