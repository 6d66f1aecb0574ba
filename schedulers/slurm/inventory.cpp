#include "schedulers/slurm/inventory.hpp"

#include <algorithm>
#include <map>

#include "schedulers/slurm/job_report.hpp"
#include "schedulers/slurm/printed.hpp"

namespace bridge::slurm {
namespace {

std::vector<Stock> stock_of(const KeyValues& keys) {
  std::vector<Stock> stock;
  for (const auto& gres : generic_resources(keys.word("Gres"))) {
    // One kind is listed once for each group of sockets.
    const auto same = std::ranges::find_if(
        stock, [&](const Stock& known) { return known.name == gres.name && known.type == gres.type; });
    (same != stock.end() ? *same : stock.emplace_back(Stock{gres.name, gres.type})).total += gres.count;
  }
  for (auto used : generic_resources(keys.word("GresUsed"))) {
    for (auto& kind : stock) {
      if (kind.name != used.name || (kind.type != used.type && !kind.type.empty() && !used.type.empty()))
        continue;
      const std::uint64_t taken = std::min(used.count, kind.total - kind.used);
      kind.used += taken;
      used.count -= taken;
    }
  }
  return stock;
}

/// Without the "[user@time]" that follows it, and whatever follows that.
std::string node_reason(std::string_view text) {
  for (std::size_t at = text.find(" ["); at != std::string_view::npos; at = text.find(" [", at + 1)) {
    const std::string_view stamp = text.substr(at + 2, text.find(']', at) - at - 2);
    if (contains(stamp, "@") && !contains(stamp, " ")) return std::string(text.substr(0, at));
  }
  return std::string(trim(text.substr(0, text.find(" Comment="))));
}

}  // namespace

std::string Node::obstacle() const {
  static const std::pair<std::string_view, std::string_view> words[] = {{"DOWN", "down"},
                                                                        {"DRAIN", "drained"},
                                                                        {"FAIL", "failing"},
                                                                        {"NOT_RESPONDING", "not responding"},
                                                                        {"INVALID_REG", "misconfigured"},
                                                                        {"MAINT", "in maintenance"},
                                                                        {"RESERVED", "reserved"},
                                                                        {"REBOOT", "rebooting"},
                                                                        {"POWERING_DOWN", "powering down"},
                                                                        {"FUTURE", "not yet in service"},
                                                                        {"UNKNOWN", "not yet heard from"},
                                                                        {"ERROR", "in error"}};
  const Strings flags = split(state, '+');
  for (const auto& word : words) {
    if (std::ranges::any_of(flags, [&](const std::string& flag) { return flag.starts_with(word.first); })) {
      return word.first == "DRAIN" && cpus_used > 0 ? "draining" : std::string(word.second);
    }
  }
  return contains(state, "*") ? "not responding" : "";
}

std::vector<Stock> Node::gpus() const {
  std::vector<Stock> gpus = stock;
  std::erase_if(gpus, [](const Stock& kind) { return kind.name != "gpu"; });
  return gpus;
}

std::vector<Node> parse_nodes(std::string_view text) {
  std::vector<Node> nodes;
  for (const auto& line : split_lines(text)) {
    const std::size_t free_text =
        std::min({line.find(" Reason="), line.find(" Comment="), line.find(" Extra=")});
    const KeyValues keys(std::string_view(line).substr(0, free_text));
    if (!line.starts_with("NodeName=") || keys.word("State").empty()) continue;
    const auto count = [&](std::string_view key) { return static_cast<std::uint64_t>(keys.number(key)); };
    nodes.push_back(
        {.name = keys.word("NodeName"),
         .state = keys.word("State"),
         .reason = node_reason(KeyValues(line).rest("Reason")),
         .features = split_records(keys.word("AvailableFeatures"), ','),
         .cpus = count("CPUEfctv") > 0 ? count("CPUEfctv") : count("CPUTot"),
         .cpus_used = count("CPUAlloc"),
         .memory_bytes = (count("RealMemory") - std::min(count("RealMemory"), count("MemSpecLimit"))) << 20,
         .memory_used = count("AllocMem") << 20,
         .stock = stock_of(keys)});
    Node& node = nodes.back();
    node.cpus_used = std::min(node.cpus_used, node.cpus);
    node.memory_used = std::min(node.memory_used, node.memory_bytes);
  }
  return nodes;
}

std::vector<Partition> parse_partitions(std::string_view text) {
  std::vector<Partition> partitions;
  for (const auto& line : split_lines(text)) {
    if (!line.starts_with("PartitionName=")) continue;
    const KeyValues keys(line);
    partitions.push_back({keys.word("PartitionName"), keys.word("State"),
                          limit_in_seconds(keys.word("MaxTime")), keys.number("MinNodes"),
                          keys.number("MaxNodes"), reported_nodes(keys.word("Nodes"))});
  }
  return partitions;
}

void assign_partitions(std::vector<Node>& nodes, const std::vector<Partition>& partitions) {
  std::map<std::string, Strings> by_node;
  for (const auto& partition : partitions) {
    for (const auto& name : partition.nodes) by_node[name].push_back(partition.name);
  }
  for (auto& node : nodes) node.partitions = std::move(by_node[node.name]);
}

}  // namespace bridge::slurm
