#include "bridge/ci/github/steps.hpp"

#include <algorithm>

#include "bridge/ci/github/builtin_actions.hpp"
#include "bridge/ci/github/context.hpp"
#include "bridge/ci/model/unsupported.hpp"
#include "support/shell.hpp"

namespace bridge::ci::github {
namespace {

constexpr std::size_t most_job_steps = 1000;
constexpr std::size_t deepest_action = 10;

/// Where a list of steps stands: in the job itself, or in a composite action.
struct StepScope {
  Reader reader;
  /// Null inside a composite action.
  const RunDefaults* defaults = nullptr;
  /// The initial settings of each step. Its id is the prefix of their ids.
  Step model;
  /// The actions that are being read, outermost first.
  Strings actions;
};

Expr add_steps(const Yaml& steps, const StepScope& scope, JobDraft& draft);

std::vector<Expr> shell_command(const std::string& shell, const Yaml& place) {
  static const std::map<std::string, std::string> known{{"bash", "bash --noprofile --norc -eo pipefail {0}"},
                                                        {"sh", "sh -e {0}"},
                                                        {"python", "python {0}"},
                                                        {"pwsh", "pwsh -command \". '{0}'\""}};
  const std::string line = known.contains(shell) ? known.at(shell) : shell;
  if (!contains(line, "{0}")) {
    throw place.error("'" + shell + "' is no shell that a cluster has",
                      "choose bash, sh, python or pwsh, or give a command with {0} for the script");
  }
  std::vector<Expr> words;
  for (const auto& word : located(place.where(), [&] { return shell_split(line); }))
    words.push_back(Expr::text(word));
  return words;
}

void read_run(const Yaml& yaml, const Reader& reader, const RunDefaults* defaults, Step& step,
              JobDraft& draft) {
  if (defaults == nullptr && !yaml["shell"])
    throw yaml.error("a run step of an action needs a shell", "add shell: bash");
  const Yaml shell = yaml["shell"] ? yaml["shell"] : defaults->shell;
  const Yaml folder =
      yaml["working-directory"] || defaults == nullptr ? yaml["working-directory"] : defaults->folder;
  const Expr name = reader.settled(shell);
  const std::string usual = draft.job.container.empty() ? "bash -e {0}" : "sh -e {0}";
  step.function = "sb_run_step";
  step.arguments = shell_command(name.known() && name.truthy() ? name.to_text() : usual, shell);
  step.arguments.insert(step.arguments.begin(), {reader.context("github")["action"],
                                                 folder ? reader.scalar(folder) : Expr::text(".")});
  step.script = reader.scalar(yaml["run"]);
  check_commands(
      yaml["run"].text(), [&](std::size_t offset) { return yaml["run"].where(offset); }, draft.findings);
}

void apply_override(const ActionOverride& action, const std::string& uses, const Expr::Members& with,
                    Step& step) {
  step.function = action.skip ? "sb_leave_out" : "sb_run_replacement";
  if (action.skip) {
    step.arguments = {Expr::text(uses)};
    step.env.clear();
    return;
  }
  Expr::Members inputs;
  for (const auto& [name, value] : with)
    inputs.emplace_back("INPUT_" + fold_case(replace_all(replace_all(name, "-", "_"), " ", "_")), value);
  step.env.push_back(inputs);
  step.script = Expr::text(action.run);
}

void take_allocation(const Expr& options, const Yaml& yaml, Step& step, Job& job) {
  if (options.known() && trim(options.to_text()).empty()) return;
  // An action that passes its own options to an inner step needs no second allocation.
  if (step.allocation && job.own_allocations[*step.allocation].options_in_action.source() == options.source())
    return;
  step.allocation = job.own_allocations.size();
  job.own_allocations.push_back({yaml["with"]["slurm-options"].where(), options, step.env});
}

/// A value as the action's steps must see it. If it could change meanwhile, the step that begins the action
/// saves it as a job value.
Expr keep_value(const Expr& value, const std::string& key, Step& begin) {
  if (value.known()) return Expr::text(value.to_text());
  if (value.is(Expr::Kind::unknown)) return value;
  begin.arguments.insert(begin.arguments.end(), {Expr::text(key), value});
  return Expr::job_value(key);
}

Expr::Members action_inputs(const Yaml& action, const Yaml& yaml, const Reader& reader, Findings& findings) {
  const Expr given = Expr::object(reader.members(yaml["with"]));
  Expr::Members inputs;
  for (const auto& [name, declaration] : action["inputs"].entries()) {
    declaration.allow_keys("description required default deprecationMessage type");
    inputs.emplace_back(name, given.find(name).value_or(reader.scalar(declaration["default"])));
  }
  for (const auto& [name, value] : given.members()) {
    if (Expr::object(inputs).find(name)) continue;
    inputs.emplace_back(name, value);
    if (name != "slurm-options")
      findings.push_back(finding_of(yaml["with"].error("the action has no input '" + name + "'"), false));
  }
  return inputs;
}

void add_composite(const Yaml& action, const std::string& path, const Yaml& yaml, const StepScope& scope,
                   const Reader& reader, Step begin, JobDraft& draft) {
  action.allow_keys("name author description inputs outputs runs branding");
  action["runs"].allow_keys("using steps");
  Expr::Members inputs = action_inputs(action, yaml, reader, draft.findings);
  const std::size_t allocations = draft.job.own_allocations.size();
  take_allocation(Expr::object(inputs)["slurm-options"], yaml, begin, draft.job);
  const std::string status = "status." + begin.id;
  begin.function = "sb_begin_action";
  begin.arguments = {Expr::text(status)};
  for (auto& [name, value] : inputs)
    value = keep_value(value, begin.id + ".inputs." + slug(to_lower(name)), begin);
  if (draft.job.own_allocations.size() > allocations)
    draft.job.own_allocations.back().options_in_action = Expr::object(inputs)["slurm-options"];
  const Expr folder = Expr::call("concat", {Expr::job_value("github.workspace"), Expr::text("/" + path)});
  Expr::Members env;
  for (const auto& layer : begin.env) {
    for (const auto& [name, value] : layer) {
      env.emplace_back(name, value.known()
                                 ? value
                                 : keep_value(Expr::job_value("env." + name),
                                              begin.id + ".env." + std::to_string(env.size()), begin));
    }
  }
  env.emplace_back("GITHUB_ACTION_PATH", folder);
  draft.job.steps.push_back(begin);

  StepScope inside{reader.without({"secrets", "needs"})
                       .with({{"inputs", Expr::object(inputs)},
                              {"github", with_members(reader.context("github"), {{"action_path", folder}})}}),
                   nullptr,
                   {.id = begin.id + "/",
                    .status = status,
                    .env = {Expr::object(env).members()},
                    .minutes = begin.minutes,
                    .time_pool = begin.time_pool,
                    .allocation = begin.allocation},
                   scope.actions};
  inside.actions.push_back(path);
  const Reader after = inside.reader.with({{"steps", add_steps(action["runs"]["steps"], inside, draft)}});
  Step end{.where = begin.where,
           .id = begin.id,
           .status = begin.status,
           .condition = Expr::job_value(status),
           .env = inside.model.env,
           .may_fail = begin.may_fail,
           .function = "sb_end_action",
           .arguments = {Expr::text(status)},
           .allocation = begin.allocation};
  for (const auto& [name, declaration] : action["outputs"].entries()) {
    declaration.allow_keys("description value");
    end.arguments.push_back(Expr::text(begin.id + ".outputs." + to_lower(name)));
    end.arguments.push_back(after.scalar(declaration["value"]));
  }
  draft.job.steps.push_back(end);
}

void add_local_action(const Yaml& yaml, const StepScope& scope, const Reader& reader, const Step& step,
                      JobDraft& draft) {
  const Yaml uses = yaml["uses"];
  std::string path = fs::path(uses.text() + "/").lexically_normal();
  if (path.ends_with('/')) path.pop_back();
  if (contains_item(scope.actions, path))
    throw uses.error(path + " uses itself: " + join(scope.actions, " -> "));
  if (scope.actions.size() >= deepest_action) throw uses.error("actions use each other more than 10 deep");
  for (const std::string name : {"/action.yml", "/action.yaml"}) {
    if (!stays_inside(path) || !is_regular_file(draft.invocation.root / (path + name))) continue;
    const Yaml action = Yaml::load(draft.invocation.root / (path + name), path + name);
    if (action["runs"]["using"].text() == "composite")
      return add_composite(action, path, yaml, scope, reader, step, draft);
    draft.findings.push_back(finding_of(unsupported_action(
        uses.where(), "the action " + uses.text() + " is not a composite one", uses.text())));
    return;
  }
  draft.findings.push_back(finding_of(
      unsupported_action(uses.where(), "this repository has no " + path + "/action.yml", uses.text())));
}

void add_action(const Yaml& yaml, const StepScope& scope, const Reader& reader, Step step, JobDraft& draft) {
  const std::string uses = yaml["uses"].text();
  const ActionOverride* replacement = find_override(draft.invocation.config, uses, '@');
  if (replacement == nullptr && uses.starts_with("./"))
    return add_local_action(yaml, scope, reader, step, draft);
  const Expr::Members with = reader.members(yaml["with"]);
  if (replacement == nullptr || !replacement->skip)
    take_allocation(Expr::object(with)["slurm-options"], yaml, step, draft.job);
  if (replacement != nullptr) {
    apply_override(*replacement, uses, with, step);
    if (!replacement->skip) step.arguments = {reader.context("github")["action"]};
  } else if (!read_builtin_action(yaml, reader, step, draft)) {
    draft.findings.push_back(finding_of(unsupported_action(
        yaml["uses"].where(), "the action " + uses + " is not built in", split_once(uses, '@').first)));
    return;
  }
  draft.job.steps.push_back(step);
}

Step begin_step(const Yaml& yaml, const std::string& id, const StepScope& scope, const Reader& reader) {
  Step step = scope.model;
  step.where = yaml.where();
  step.id += to_lower(id);
  const std::string first_line =
      yaml.has("run") ? split_once(trim(yaml["run"].text()), '\n').first : yaml["uses"].text();
  step.title = yaml["name"] ? reader.scalar(yaml["name"]) : Expr::text("Run " + first_line);
  const Expr status = Expr::job_value(step.status);
  step.condition =
      reader.condition(yaml["if"], {{"success()", equals_text(status, "success")},
                                    {"failure()", equals_text(status, "failure")},
                                    {"cancelled()", equals_text(Expr::job_value("status"), "cancelled")}});
  // An action's status is set when it begins; even always() must not run in one that is skipped.
  if (scope.defaults == nullptr && yaml["if"])
    step.condition = reduce(Expr::call("&&", {status, step.condition}));
  step.env.push_back(reader.members(yaml["env"]));
  step.may_fail = reader.scalar(yaml["continue-on-error"]);
  if (yaml["timeout-minutes"]) {
    step.minutes = reader.scalar(yaml["timeout-minutes"]);
    if (step.minutes.known()) reader.positive_number(yaml["timeout-minutes"]);
    step.time_pool = step.id;
  }
  return step;
}

/// `github.action`: the step's id, else a name after what it runs, numbered from its second use.
std::string action_name(const Yaml& yaml, std::map<std::string, int>& uses_of_name) {
  if (yaml["id"]) return yaml["id"].text();
  const Strings path = split(split_once(yaml["uses"].text(), '@').first, '/');
  const std::string name = yaml.has("run")                     ? "__run"
                           : path[0] == "." || path.size() < 2 ? "__self"
                                                               : "__" + path[0] + "_" + path[1];
  const int uses = ++uses_of_name[name];
  return uses == 1 ? name : name + "_" + std::to_string(uses);
}

Expr add_steps(const Yaml& steps, const StepScope& scope, JobDraft& draft) {
  Expr context = Expr::object({});
  std::map<std::string, int> uses_of_name;
  int number = 0;
  for (const auto& yaml : steps.list()) {
    ++number;
    if (draft.job.steps.size() >= most_job_steps)
      throw yaml.error("with its actions written out, the job has more than 1,000 steps");
    const std::string common = "id name if env continue-on-error timeout-minutes ";
    yaml.allow_keys(common + "run shell working-directory uses with");
    if (yaml.has("run") == yaml.has("uses")) throw yaml.error("a step needs either 'run' or 'uses'");
    yaml.allow_keys(common + (yaml.has("run") ? "run shell working-directory" : "uses with"));
    const std::string id = yaml["id"].text();
    if (yaml["id"]) check_id(id, yaml["id"]);
    if (context.find(id)) throw yaml["id"].error("an earlier step has the id '" + id + "' too");

    // The steps of an action keep the name of the step that uses it.
    Expr github = scope.reader.context("github");
    if (scope.defaults != nullptr)
      github = with_members(github, {{"action", Expr::text(action_name(yaml, uses_of_name))}});
    const Reader reader = scope.reader.with({{"steps", context}, {"github", github}});
    Step step = begin_step(yaml, id.empty() ? std::to_string(number) : id, scope, reader);
    if (yaml.has("run")) {
      read_run(yaml, reader, scope.defaults, step, draft);
      draft.job.steps.push_back(step);
    } else {
      add_action(yaml, scope, reader, step, draft);
    }
    if (id.empty()) continue;
    context = with_members(
        context, {{id, Expr::object({{"outputs", Expr::named(Expr::Kind::job_values, step.id + ".outputs.")},
                                     {"outcome", Expr::job_value(step.id + ".outcome")},
                                     {"conclusion", Expr::job_value(step.id + ".conclusion")}})}});
  }
  return context;
}

}  // namespace

Expr read_steps(const Yaml& steps, const Reader& reader, const RunDefaults& defaults, JobDraft draft) {
  // This only permits the call. The files are on the node, so it is evaluated there.
  const Reader hashing = reader.with({{"hashFiles()", Expr()}});
  Expr context = add_steps(steps, {hashing, &defaults, {.id = "steps."}}, draft);
  draft.job.steps.insert(draft.job.steps.end(), draft.post_steps.rbegin(), draft.post_steps.rend());
  return context;
}

}  // namespace bridge::ci::github
