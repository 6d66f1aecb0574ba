#include "schedulers/slurm/refusal_hint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schedulers/slurm/values.hpp"

namespace bridge::slurm {
namespace {

struct OfferedNode {
  std::string name;
  std::string partition;
  bool in_default_partition = false;
  std::int64_t mebibytes = 0;
  std::int64_t cpus = 0;
  std::vector<Gres> gres;
};

std::vector<OfferedNode> offered_nodes(std::string_view inventory) {
  std::vector<OfferedNode> nodes;
  for (const auto& line : split_lines(inventory)) {
    const Strings fields = split(line, '|', 5);
    if (fields.size() != 5) continue;
    nodes.push_back({fields[0], replace_all(fields[1], "*", ""), fields[1].ends_with('*'),
                     parse_integer(fields[2]).value_or(0), parse_integer(fields[3]).value_or(0),
                     parse_gres(fields[4])});
  }
  return nodes;
}

std::string listed(const std::set<std::string>& names) {
  return join({names.begin(), names.end()}, ", ");
}

std::vector<Gres> wanted_gres(const Options& options) {
  std::vector<Gres> wanted = parse_gres(options.get("gres").value_or(""));
  for (const char* name : {"gpus", "gpus-per-node", "gpus-per-task"}) {
    for (const auto& item : split_records(options.get(name).value_or(""), ',')) {
      // These may be spread over nodes, so only the type says anything.
      if (contains(item, ":")) wanted.push_back({"gpu", split_once(item, ':').first, 1});
    }
  }
  return wanted;
}

bool has_gres(const OfferedNode& node, const Gres& wanted) {
  return std::ranges::any_of(node.gres, [&](const Gres& stock) {
    return stock.name == wanted.name && (wanted.type.empty() || stock.type == wanted.type) &&
           stock.count >= wanted.count;
  });
}

std::string gres_hint(const std::vector<OfferedNode>& nodes, const Gres& wanted) {
  std::set<std::string> offers;
  bool differs_in_case = false;
  for (const auto& node : nodes) {
    for (const auto& stock : node.gres) {
      offers.insert(fmt::format("{}{}{}:{} (partition {})", stock.name, stock.type.empty() ? "" : ":",
                                stock.type, stock.count, node.partition));
      differs_in_case |= stock.type != wanted.type && to_lower(stock.type) == to_lower(wanted.type);
    }
  }
  if (offers.empty()) return "no node of this cluster has any gres";
  return (differs_in_case ? "GPU types are case-sensitive; the nodes have " : "the nodes have ") +
         listed(offers);
}

}  // namespace

Strings inventory_arguments() {
  return {"sinfo", "--all", "--Node", "--noheader", "--format=%N|%P|%m|%c|%G"};
}

Strings inventory_nodes(std::string_view inventory) {
  Strings names;
  for (const auto& node : offered_nodes(inventory)) names.push_back(node.name);
  return names;
}

std::string refusal_hint(const Options& options, std::string_view inventory) {
  const std::vector<OfferedNode> all = offered_nodes(inventory);
  const Strings asked = split_records(options.get("partition").value_or(""), ',');
  std::set<std::string> partitions;
  for (const auto& node : all) partitions.insert(node.partition);
  if (all.empty()) return {};
  if (std::ranges::any_of(asked, [&](const std::string& name) { return !partitions.contains(name); })) {
    return "the partitions are " + listed(partitions);
  }

  std::vector<OfferedNode> fitting = all;
  std::erase_if(fitting, [&](const OfferedNode& node) {
    return asked.empty() ? !node.in_default_partition : !contains_item(asked, node.partition);
  });
  if (fitting.empty()) return "name a partition: " + listed(partitions);
  for (const auto& wanted : wanted_gres(options)) {
    std::erase_if(fitting, [&](const OfferedNode& node) { return !has_gres(node, wanted); });
    if (fitting.empty()) return gres_hint(all, wanted);
  }
  const Strings excluded = options.excluded_nodes();
  std::erase_if(fitting, [&](const OfferedNode& node) { return contains_item(excluded, node.name); });
  if (fitting.empty()) return "--exclude leaves no node that fits";

  const auto most_memory = std::ranges::max(fitting, {}, &OfferedNode::mebibytes).mebibytes;
  if (std::cmp_greater(MemorySize::parse(options.get("mem").value_or("0")).mebibytes(), most_memory)) {
    return "the most that would fit is --mem=" + MemorySize::parse(std::to_string(most_memory)).to_sbatch();
  }
  const auto most_cpus = std::ranges::max(fitting, {}, &OfferedNode::cpus).cpus;
  if (parse_integer(options.get("cpus-per-task").value_or("")).value_or(0) > most_cpus) {
    return fmt::format("the most that would fit is --cpus-per-task={}", most_cpus);
  }
  return {};
}

}  // namespace bridge::slurm
