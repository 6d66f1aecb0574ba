#include "bridge/admin/garbage.hpp"

#include "schedulers/slurm/printed.hpp"

namespace bridge::admin {

std::vector<GarbageItem> collect_garbage(Cluster& cluster, const GarbageRules& rules) {
  cluster.load("remote/run_calls.sh");
  const Reply reply = cluster.require("tell which runs are live",
                                      {"collect_garbage", std::to_string(rules.older_than.count()),
                                       rules.force ? "yes" : "", rules.dry_run ? "yes" : ""});
  std::vector<GarbageItem> items;
  for (const auto& line : split_lines(reply.out)) {
    const Strings fields = split(line, ' ', 5);
    if (fields.size() != 5) continue;
    items.push_back({fields[0], fields[1], static_cast<std::uint64_t>(slurm::number_or_zero(fields[2])),
                     Seconds(slurm::number_or_zero(fields[3])), fields[4]});
  }
  return items;
}

}  // namespace bridge::admin
