#include "schedulers/slurm/node_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schedulers/slurm/values.hpp"
#include "support/error.hpp"

namespace bridge::slurm {
namespace {

constexpr std::int64_t most_listed_nodes = 100'000;

bool is_node_name(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  });
}

}  // namespace

bool names_node_file(std::string_view value) {
  return contains(value, "/");
}

Strings parse_node_file(std::string_view text, const std::string& path) {
  const std::string hint = "write nodes as in gpu01,gpu[05-06] or gpu01*2, and comments after #";
  Strings nodes;
  int number = 0;
  for (const auto& line : split_lines(text)) {
    ++number;
    for (const auto& item : split_outside_brackets(trim(split_once(line, '#').first))) {
      const auto [pattern, times] = split_once(item, '*');
      const std::int64_t count = times.empty() ? 1 : parse_integer(times).value_or(0);
      for (const auto& name : expand_hostlist(pattern)) {
        if (!is_node_name(name) || count < 1)
          throw Error(fmt::format("{}:{}: this line is not a list of nodes", path, number), hint);
        if (count > most_listed_nodes - std::ssize(nodes))
          throw Error(fmt::format("{} is past the limit of {} nodes", path, most_listed_nodes), hint);
        nodes.insert(nodes.end(), static_cast<std::size_t>(count), name);
      }
    }
  }
  if (nodes.empty()) throw Error(path + " names no node", hint);
  return nodes;
}

}  // namespace bridge::slurm
