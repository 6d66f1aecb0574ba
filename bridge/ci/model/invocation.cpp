#include "bridge/ci/model/invocation.hpp"

#include <algorithm>

#include "bridge/ci/buildkite/steps.hpp"
#include "bridge/ci/github/workflow.hpp"
#include "bridge/git/git.hpp"

namespace bridge::ci {
namespace {

void keep_chosen_jobs(Unit& pipeline, const Strings& chosen) {
  Strings kept;
  for (const auto& wanted : chosen) {
    Strings known;
    const std::size_t before = kept.size();
    for (const auto& node : pipeline.nodes) {
      if (node.id == wanted || node.name == wanted) kept.push_back(node.id);
      if (!node.name.empty()) known.push_back(node.id.starts_with('#') ? node.name : node.id);
    }
    if (kept.size() == before)
      throw Error("there is no job '" + wanted + "'", "choose from: " + join(known, ", "));
  }
  append(kept, ancestors_of(kept, pipeline.nodes));
  std::erase_if(pipeline.nodes, [&](const Node& node) { return !contains_item(kept, node.id); });
}

}  // namespace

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

Unit load_pipeline(const Invocation& invocation) {
  const Yaml file = Yaml::load(invocation.file, invocation.file.string());
  const bool is_workflow = file.has("jobs") || file.has("on");
  if (!is_workflow && !file.is_list() && !file.has("steps")) {
    throw file.error("this is neither a GitHub workflow nor a Buildkite pipeline",
                     "a workflow has 'on' and 'jobs'; a pipeline has 'steps'");
  }
  Unit pipeline =
      is_workflow ? github::read_workflow(file, invocation) : buildkite::read_pipeline(file, invocation);
  if (!invocation.jobs.empty()) keep_chosen_jobs(pipeline, invocation.jobs);
  return pipeline;
}

const ActionOverride* find_override(const Config& config, const std::string& name, char version_mark) {
  for (const auto& wanted : {name, split_once(name, version_mark).first}) {
    for (const auto& [key, action] : config.actions) {
      if (to_lower(key) == to_lower(wanted)) return &action;
    }
  }
  return nullptr;
}

Error unsupported_action(const std::string& where, const std::string& problem, const std::string& name) {
  return Error(where + ": " + problem, "skip or replace it in slurm-bridge.toml:\n[actions.\"" + name +
                                           "\"]\nskip = true   # or: run = \"what stands for it\"");
}

void check_commands(const std::string& script, const std::function<std::string(std::size_t)>& where,
                    Findings& findings) {
  std::size_t offset = 0;
  for (const auto& line : split(script, '\n')) {
    std::string spaced = line;
    std::ranges::replace_if(spaced, [](char letter) { return contains("\t(;&|`", {&letter, 1}); }, ' ');
    Strings words = split(spaced, ' ');
    std::erase(words, "");
    const std::string text = " " + join(words, " ") + " ";
    const auto calls = [&](const std::string& command) {
      return !text.starts_with(" #") && contains(text, " " + command + " ");
    };
    if (calls("docker run") || calls("docker container run")) {
      findings.push_back({false, where(offset) + ": this step calls docker run, and a cluster has no Docker",
                          "give the job its image (container.image, or a Buildkite step's image), which runs "
                          "through Apptainer or Pyxis; or call 'apptainer exec docker://IMAGE COMMAND'"});
    }
    if (calls("buildkite-agent pipeline upload")) {
      findings.push_back({true,
                          where(offset) + ": a job cannot add steps with buildkite-agent pipeline upload",
                          "write the steps to a file first, and give that file to 'ci run'"});
    }
    offset += line.size() + 1;
  }
}

}  // namespace bridge::ci
