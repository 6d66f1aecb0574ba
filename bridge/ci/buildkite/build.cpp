#include "bridge/ci/buildkite/build.hpp"

#include <fmt/format.h>

#include "bridge/ci/buildkite/condition.hpp"
#include "bridge/ci/buildkite/interpolate.hpp"
#include "bridge/git/repository.hpp"
#include "support/hash.hpp"

namespace bridge::ci::buildkite {
namespace {

Variables build_variables(const Invocation& invocation) {
  const auto local = GitRepository::at(invocation.root);
  const Expr event = read_event(invocation.event_file);
  const Expr request = event["pull_request"];
  Strings labels;
  for (const Expr all = request["labels"]; const auto& label : all.items())
    labels.push_back(label["name"].to_text());
  std::string branch =
      request.truthy() ? request["head"]["ref"].to_text() : split(event["ref"].to_text(), '/', 3).back();
  if (branch.empty()) branch = local.head_branch();
  const std::string owner = fs::path(bare_repository_url(local.origin_url())).parent_path().filename();
  Variables own{{"BRANCH", branch},
                {"COMMIT", local.find_commit("HEAD").value_or("HEAD")},
                {"MESSAGE", local.message("HEAD")},
                {"BUILD_AUTHOR", local.author_name("HEAD")},
                {"BUILD_AUTHOR_EMAIL", local.author_email("HEAD")},
                {"REPO", local.origin_url()},
                {"TAG", event["ref"].to_text().starts_with("refs/tags/") ? branch : ""},
                {"BUILD_ID", random_hex(32)},
                {"BUILD_NUMBER", "1"},
                {"BUILD_URL", ""},
                {"SOURCE", invocation.event.empty() ? "webhook" : invocation.event},
                {"PIPELINE_SLUG", to_lower(slug(invocation.root.filename().string()))},
                {"PIPELINE_NAME", invocation.root.filename().string()},
                {"PIPELINE_DEFAULT_BRANCH", "main"},
                {"ORGANIZATION_SLUG", owner.empty() ? "local" : to_lower(slug(owner))},
                {"PULL_REQUEST",
                 request.truthy() ? (request.find("number") ? request : event)["number"].to_text() : "false"},
                {"PULL_REQUEST_BASE_BRANCH", request["base"]["ref"].to_text()},
                {"PULL_REQUEST_DRAFT", request["draft"].to_text()},
                {"PULL_REQUEST_LABELS", join(labels, ",")},
                {"PULL_REQUEST_REPO", request["head"]["repo"]["clone_url"].to_text()}};
  // Listed by name: a pattern would let the agent's token through.
  Strings names = split(
      "BUILD_CREATOR BUILD_CREATOR_EMAIL BUILD_CREATOR_TEAMS GITHUB_ACTION GITHUB_EVENT "
      "MERGE_QUEUE_BASE_BRANCH "
      "MERGE_QUEUE_BASE_COMMIT ORGANIZATION_ID PIPELINE_ID",
      ' ');
  for (const auto& entry : own) names.push_back(entry.first);
  Variables variables{{"BUILDKITE", "true"}, {"CI", "true"}};
  for (const auto& name : names) {
    const auto real = env_value("BUILDKITE_" + name);
    if (real && !(name == "COMMIT" && *real == "HEAD"))
      own[name] = name.ends_with("REPO") ? without_credentials(*real) : *real;
    if (own.contains(name)) variables["BUILDKITE_" + name] = own[name];
  }
  for (const auto& [name, value] : invocation.vars) variables[name] = value;
  for (const auto& [name, value] : invocation.context.members()) variables[name] = value.to_text();
  variables["CI_COMMIT"] = variables["BUILDKITE_COMMIT"];
  return variables;
}

}  // namespace

Expr::Members node_paths() {
  return {{"BUILDKITE_BUILD_PATH", Expr::job_value("build_path")},
          {"BUILDKITE_BUILD_CHECKOUT_PATH", Expr::job_value("github.workspace")}};
}

Build::Build(const Yaml& file, const Invocation& given)
    : invocation(given),
      settings(file.is_map() ? file : Yaml::parse("{}", "")),
      variables(build_variables(given)),
      visible_(current_environment()),
      declared_(variables) {
  std::erase_if(visible_, [](const auto& entry) {
    return entry.first.starts_with("SLURM_BRIDGE_") || entry.first.starts_with("BUILDKITE_");
  });
  for (const auto& [name, value] : variables) visible_[name] = value;
  for (const auto& [name, value] : node_paths()) {
    if (!variables.contains(name)) late_values_[name] = value;
  }
  for (const auto& secret : invocation.secrets) {
    late_values_[secret.first] = Expr::job_value("secrets." + to_lower(secret.first));
    env.emplace_back(secret.first, late_values_[secret.first]);
  }
  read_settings();
}

Build::Build(const Yaml& file, const Build& outer, const Upload& upload) : Build(outer) {
  settings = file.is_map() ? file : Yaml::parse("{}", "");
  is_from_runner = outer.is_from_runner && upload.is_from_runner;
  if (++depth_ > 10)
    throw Error(upload.name + ": steps upload each other more than 10 deep",
                "does the pipeline upload itself?");
  interpolates_ = upload.interpolates;
  visible_ = declared_;
  for (const auto& [name, value] : upload.variables) visible_[name] = value;
  read_settings();
}

void Build::read_settings() {
  for (const auto& [name, value] : invocation.secrets) {
    if (settings["env"].mentions(name) || settings["secrets"].mentions(name)) named_secrets_.push_back(name);
  }
  for (const auto& [name, yaml] : settings["env"].entries()) {
    const Expr value = env.emplace_back(name, variable(yaml)).second;
    if (value.known()) {
      visible_[name] = declared_[name] = value.to_text();
      if (!invocation.secrets.contains(name)) late_values_.erase(name);
    } else {
      late_values_[name] = value;
    }
  }
}

std::string Build::command(const Yaml& yaml) const {
  if (!interpolates_) return yaml.text();
  Strings deferred;
  for (const auto& late : late_values_) deferred.push_back(late.first);
  const std::string source = yaml.text();
  return located(yaml.where(), [&] { return interpolate(source, visible_, deferred); });
}

Expr Build::variable(const Yaml& yaml) const {
  return fill(yaml.text(), yaml);
}

Expr Build::fill(const std::string& source, const Yaml& yaml) const {
  if (!interpolates_) return Expr::text(source);
  // A pipeline file never holds a NUL, so a NUL can mark the place of a value that only the job knows.
  Variables marked = visible_;
  for (const auto& late : late_values_) marked[late.first] = '\0' + late.first + '\0';
  const Strings pieces = split(located(yaml.where(), [&] { return interpolate(source, marked); }), '\0');
  if (pieces.size() == 1) return Expr::text(pieces[0]);
  std::vector<Expr> parts;
  for (const auto& piece : pieces) {
    if (parts.size() % 2 == 1 && !late_values_.contains(piece))
      throw yaml.error("a part of a secret, or of a folder on the node, cannot be taken here");
    parts.push_back(parts.size() % 2 == 0 ? Expr::text(piece) : late_values_.at(piece));
  }
  return Expr::call("concat", parts);
}

std::string Build::text(const Yaml& yaml) const {
  return text(yaml.text(), yaml);
}

std::string Build::text(const std::string& key, const Yaml& place) const {
  const Expr value = fill(key, place);
  if (!value.known())
    throw place.error("a secret can only be used in a command or under env, and so can a folder on the node");
  return value.to_text();
}

Strings Build::texts(const Yaml& yaml) const {
  Strings all;
  for (const auto& item : yaml.one_or_many()) all.push_back(text(item));
  return all;
}

bool Build::flag(const Yaml& yaml) const {
  const std::string word = to_lower(text(yaml));
  if (!contains_item({"", "true", "false"}, word))
    throw yaml.error("expected true or false, not '" + word + "'");
  return word == "true";
}

std::optional<int> Build::integer(const Yaml& yaml, int least, int most) const {
  if (!yaml) return std::nullopt;
  const auto number = parse_integer(text(yaml));
  if (!number || *number < least || *number > most)
    throw yaml.error(fmt::format("expected a whole number from {} to {}, not '{}'", least, most, text(yaml)));
  return static_cast<int>(*number);
}

std::string Build::reason_to_skip(const Yaml& step) const {
  const std::string condition = text(step["if"]);
  if (step["if"] && !located(step["if"].where(), [&] { return condition_holds(condition, declared_); }))
    return "its condition is false";
  const std::string& branch = variables.at("BUILDKITE_BRANCH");
  if (!branch_matches(texts(step["branches"]), branch)) return "it is not for the branch '" + branch + "'";
  const std::string skip = text(step["skip"]);
  return skip == "false" ? "" : skip == "true" ? "it says skip" : skip;
}

}  // namespace bridge::ci::buildkite
