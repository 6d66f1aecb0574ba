#include "schedulers/slurm/option_table.hpp"

namespace bridge::slurm {
namespace {

struct OptionRow {
  std::string_view name;
  char letter;
  Takes takes;
};

constexpr Takes bare = Takes::nothing;
constexpr Takes valued = Takes::value;
constexpr Takes optional_value = Takes::attached_value;

// clang-format off
constexpr OptionRow option_rows[] = {
    {"account", 'A', valued}, {"acctg-freq", 0, valued}, {"array", 'a', valued},
    {"autocomplete", 0, valued}, {"batch", 0, valued},
    {"bb", 0, valued}, {"bbf", 0, valued}, {"begin", 'b', valued}, {"chdir", 'D', valued},
    {"cluster", 0, valued}, {"cluster-constraint", 0, valued}, {"clusters", 'M', valued}, {"comment", 0, valued},
    {"consolidate-segments", 0, bare}, {"constraint", 'C', valued}, {"container", 0, valued},
    {"container-id", 0, valued}, {"context", 0, valued}, {"contiguous", 0, bare}, {"core-spec", 'S', valued},
    {"cores-per-socket", 0, valued}, {"cpu-freq", 0, valued}, {"cpus-per-gpu", 0, valued},
    {"cpus-per-task", 'c', valued}, {"deadline", 0, valued}, {"delay-boot", 0, valued},
    {"dependency", 'd', valued}, {"distribution", 'm', valued}, {"error", 'e', valued}, {"exclude", 'x', valued},
    {"exclusive", 0, optional_value}, {"export", 0, valued}, {"export-file", 0, valued},
    {"external", 0, bare}, {"extra", 0, valued},
    {"extra-node-info", 'B', valued}, {"get-user-env", 0, optional_value}, {"gid", 0, valued},
    {"gpu-bind", 0, valued}, {"gpu-freq", 0, valued}, {"gpus", 'G', valued}, {"gpus-per-node", 0, valued},
    {"gpus-per-socket", 0, valued}, {"gpus-per-task", 0, valued}, {"gres", 0, valued}, {"gres-flags", 0, valued},
    {"help", 'h', bare}, {"hint", 0, valued}, {"hold", 'H', bare}, {"ignore-pbs", 0, bare},
    {"input", 'i', valued}, {"job-name", 'J', valued}, {"kill-on-invalid-dep", 0, valued},
    {"licenses", 'L', valued}, {"mail-type", 0, valued}, {"mail-user", 0, valued}, {"mcs-label", 0, valued},
    {"mem", 0, valued}, {"mem-bind", 0, valued}, {"mem-per-cpu", 0, valued}, {"mem-per-gpu", 0, valued},
    {"mem-update", 0, valued}, {"runtime", 0, valued},
    {"mincpus", 0, valued}, {"network", 0, valued}, {"nice", 0, optional_value},
    {"no-kill", 'k', optional_value}, {"no-requeue", 0, bare}, {"nodefile", 'F', valued},
    {"nodelist", 'w', valued}, {"nodes", 'N', valued}, {"ntasks", 'n', valued}, {"ntasks-per-core", 0, valued},
    {"ntasks-per-gpu", 0, valued}, {"ntasks-per-node", 0, valued}, {"ntasks-per-socket", 0, valued},
    {"ntasks-per-tres", 0, valued},
    {"oom-kill-step", 0, optional_value}, {"open-mode", 0, valued}, {"output", 'o', valued},
    {"overcommit", 'O', bare}, {"oversubscribe", 's', bare}, {"parsable", 0, bare}, {"partition", 'p', valued},
    {"power", 0, valued}, {"prefer", 0, valued}, {"priority", 0, valued}, {"profile", 0, valued},
    {"propagate", 0, optional_value}, {"qos", 'q', valued}, {"quiet", 'Q', bare}, {"reboot", 0, bare},
    {"requeue", 0, optional_value}, {"reservation", 0, valued}, {"resources", 0, valued},
    {"resv-ports", 0, optional_value}, {"segment", 0, valued}, {"signal", 0, valued},
    {"sockets-per-node", 0, valued}, {"spread-job", 0, bare}, {"spread-segments", 0, bare}, {"stepmgr", 0, bare},
    {"switches", 0, valued}, {"tasks-per-node", 0, valued}, {"test-only", 0, bare}, {"thread-spec", 0, valued},
    {"threads-per-core", 0, valued}, {"time", 't', valued}, {"time-min", 0, valued}, {"tmp", 0, valued},
    {"tres-bind", 0, valued}, {"tres-per-task", 0, valued}, {"uid", 0, valued}, {"usage", 0, bare},
    {"use-min-nodes", 0, bare}, {"verbose", 'v', bare}, {"version", 'V', bare}, {"wait", 'W', bare},
    {"wait-all-nodes", 0, valued}, {"wckey", 0, valued}, {"wrap", 0, valued},
};
// clang-format on

}  // namespace

std::optional<OptionForm> find_option(std::string_view spelling) {
  for (const auto& row : option_rows) {
    const bool is_long = spelling.starts_with("--") && spelling.substr(2) == row.name;
    const bool is_short = row.letter != 0 && spelling == std::string{'-', row.letter};
    if (is_long || is_short) return OptionForm{std::string(row.name), row.takes};
  }
  return std::nullopt;
}

Strings option_spellings() {
  Strings spellings;
  for (const auto& row : option_rows) spellings.push_back("--" + std::string(row.name));
  return spellings;
}

}  // namespace bridge::slurm
