#include "bridge/ci/model/unsupported.hpp"

#include <algorithm>

namespace bridge::ci {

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
