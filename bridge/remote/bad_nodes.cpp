#include "bridge/remote/bad_nodes.hpp"

#include "bridge/job/run_request.hpp"

namespace bridge {
namespace {

std::vector<BadNode> read_bad_nodes(Cluster& cluster, const Strings& command) {
  cluster.load("remote/runs.sh");
  std::vector<BadNode> nodes;
  for (const auto& line : split_lines(cluster.require("list the bad nodes", command).out)) {
    const Strings fields = split(line, ' ', 3);
    if (fields.size() != 3) continue;
    nodes.push_back({fs::path(fields[1]).filename(), fields[2],
                     fields[1].starts_with("projects/") ? "project" : "site",
                     parse_integer(fields[0]).value_or(0), fields[1]});
  }
  return nodes;
}

}  // namespace

Strings bad_node_folders(const std::string& project) {
  return {"bad-nodes", "projects/" + project_key(project) + "/bad-nodes"};
}

void learn_bad_nodes(RunLink& link, const std::string& project, const Slot& slot) {
  const Strings folders = bad_node_folders(project);
  const auto learn = [&](const TaskRecord& outcome, const std::string& folder) {
    // Of several nodes, Slurm does not say which one was at fault.
    if (outcome.nodes.size() != 1 || contains(outcome.nodes[0], "/")) return;
    link.defer("", link.send({"learn_bad_node", folder, outcome.nodes[0],
                              "job " + outcome.job_id + ": " + outcome.reason}));
  };
  if (contains_item({"node_failure", "prolog_failed"}, slot.verdict->reason_code))
    learn(*slot.verdict, folders[0]);
  // A check that fails everywhere is a broken check.
  if (!slot.evidence.events.healthy) return;
  for (const Slot* earlier : slot.job->slots) {
    const auto& outcome = earlier->verdict;
    if (earlier->task == slot.task && outcome && outcome->reason_code == "health_check_failed" &&
        outcome->nodes != slot.verdict->nodes) {
      learn(*outcome, folders[1]);
    }
  }
}

std::vector<BadNode> list_bad_nodes(Cluster& cluster, const std::string& project) {
  Strings command{"describe_bad_nodes"};
  append(command, bad_node_folders(project));
  return read_bad_nodes(cluster, command);
}

std::vector<BadNode> list_all_bad_nodes(Cluster& cluster) {
  return read_bad_nodes(cluster, {"describe_all_bad_nodes"});
}

void forget_bad_nodes(Cluster& cluster, const std::vector<BadNode>& nodes) {
  Strings command{"forget_bad_nodes"};
  for (const auto& node : nodes) command.push_back(node.path);
  if (!nodes.empty()) cluster.require("forget the bad nodes", command);
}

}  // namespace bridge
