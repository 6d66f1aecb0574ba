#include "bridge/ci/model/invocation.hpp"

#include "bridge/ci/model/yaml.hpp"
#include "bridge/git/git.hpp"

namespace bridge::ci {

fs::path repository_root(const fs::path& file) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(file).parent_path());
  const auto top = git_top_level(folder);
  for (fs::path above = folder; above != above.root_path() && above != top; above = above.parent_path()) {
    if (above.filename() == ".github" || above.filename() == ".buildkite") return above.parent_path();
  }
  return top.value_or(git_top_level(".").value_or(fs::current_path()));
}

Expr read_event(const std::optional<fs::path>& file) {
  if (!file) return Expr::object({});
  const std::string text = read_text(*file, 25 << 20);
  Expr event = located(file->string(), [&] { return parse_json(text); });
  if (!event.is(Expr::Kind::object)) throw Error(file->string() + ": an event is a JSON object");
  return event;
}

std::string fork_of(const Expr& event) {
  const Expr request = event["pull_request"];
  const Expr head = request["head"]["repo"];
  Expr base = request["base"]["repo"]["full_name"];
  if (!base.truthy()) base = event["repository"]["full_name"];
  const std::string name = head["full_name"].to_text();
  const bool differs = base.truthy() ? to_lower(name) != to_lower(base.to_text()) : head["fork"].truthy();
  return differs ? name : "";
}

}  // namespace bridge::ci
