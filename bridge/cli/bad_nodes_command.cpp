#include <algorithm>

#include "bridge/cli/site_flags.hpp"
#include "bridge/git/git.hpp"
#include "bridge/remote/bad_nodes.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/table.hpp"

namespace bridge::cli {
namespace {

int show_bad_nodes(const Arguments& arguments) {
  Cluster cluster(site_of(arguments, config_of(arguments)));
  auto nodes = list_bad_nodes(cluster, arguments.value("project").value_or(default_project(".")));
  const Strings& named = arguments.operands();
  std::erase_if(nodes,
                [&](const BadNode& node) { return !named.empty() && !contains_item(named, node.name); });
  std::ranges::sort(nodes, {}, &BadNode::name);
  if (arguments.has("clear")) {
    forget_bad_nodes(cluster, nodes);
    for (const auto& node : std::exchange(nodes, {})) log::info("forgot {}", node.name);
  }
  Json json;
  json["nodes"] = Json::array();
  TextTable table({{"NODE"}, {"FOR"}, {"SINCE"}, {"WHY", TextTable::Fit::shrink}});
  for (const auto& node : nodes) {
    Json& item = json["nodes"].emplace_back();
    item["name"] = node.name;
    item["scope"] = node.scope;
    item["learnt_at"] = format_utc(node.learnt_at);
    item["reason"] = node.reason;
    table.add({node.name, node.scope, format_utc(node.learnt_at), node.reason});
  }
  if (arguments.has("json"))
    log::print(dump_json(json) + "\n");
  else if (!arguments.has("clear"))
    log::print(nodes.empty() ? "No node is known to be bad.\n" : table.render());
  return 0;
}

}  // namespace

Command bad_nodes_command() {
  return {.name = "bad-nodes",
          .section = Section::cluster,
          .summary = "List or clear the nodes that jobs are kept away from",
          .operands = "[NODE...]",
          .most_operands = SIZE_MAX,
          .flags = Flags{{"clear", "", "Forget these nodes, or all"},
                         {"project", "NAME", "Whose health checks count (default: this checkout's)"},
                         json_flag()} +
                   site_flags(),
          .details =
              "A node that failed under a job, or failed a health check that passed elsewhere, is avoided "
              "for a day.",
          .run = show_bad_nodes};
}

}  // namespace bridge::cli
