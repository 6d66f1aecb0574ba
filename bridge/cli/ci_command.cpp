#include <algorithm>

#include "bridge/ci/load.hpp"
#include "bridge/cli/log_printer.hpp"
#include "bridge/cli/pipeline_report.hpp"
#include "bridge/cli/site_flags.hpp"
#include "bridge/cli/submit_request.hpp"
#include "bridge/git/git.hpp"
#include "bridge/job/runner_variables.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

/// A job may wait for the bridge, so unlike `submit` it has a lease outside CI too.
constexpr Seconds pipeline_lease{600};

Variables assignments_of(const Arguments& arguments, const std::string& flag) {
  Variables values;
  for (const auto& item : arguments.values(flag)) {
    const auto [name, value] = split_once(item, '=');
    if (name.empty() || !contains(item, "="))
      throw Error("--" + flag + " takes NAME=VALUE, not '" + item + "'");
    values[name] = value;
  }
  return values;
}

Variables pipeline_secrets(const Arguments& arguments, bool with_values) {
  if (with_values) return runner_secrets("--secret", arguments.values("secret"));
  Variables secrets;
  for (const auto& name : arguments.values("secret")) {
    check_secret_name("--secret", name);
    secrets[name] = "";
  }
  return secrets;
}

ci::Invocation invocation_of(const Arguments& arguments, const std::string& file, bool runs) {
  if (!fs::is_regular_file(file))
    throw Error("there is no file " + file, "name a workflow or a Buildkite pipeline");
  const Config config = config_of(arguments);
  ci::Invocation invocation{.file = file,
                            .root = ci::repository_root(file),
                            .config = config,
                            .site = site_of(arguments, config, WithoutSite::proceed),
                            .runs = runs,
                            .jobs = arguments.values("job"),
                            .event = arguments.value("event").value_or(""),
                            .event_file = arguments.value("event-file"),
                            .inputs = assignments_of(arguments, "input"),
                            .vars = assignments_of(arguments, "var"),
                            .secrets = pipeline_secrets(arguments, runs),
                            .unblocked = arguments.values("unblock")};
  for (const auto& text : arguments.values("slurm-options"))
    invocation.fallback_options = invocation.fallback_options.value_or(slurm::Options())
                                      .merge(slurm::Options::parse(text, "--slurm-options"));
  return invocation;
}

int run_ci(const Arguments& arguments) {
  ci::Invocation invocation = invocation_of(arguments, arguments.operands()[0], true);
  if (!arguments.has("allow-fork")) {
    refuse_fork();
    refuse_fork(ci::fork_of(ci::read_event(invocation.event_file)));
  }
  ci::Unit pipeline = ci::load_pipeline(invocation);
  const ci::Preview preview = ci::preview_pipeline(pipeline, invocation);
  ci::print_findings(preview.findings);
  if (preview.has_errors()) return exit_bridge_failure;

  ci::RunSettings settings{
      .artifacts = arguments.value("artifacts").value_or("ci-artifacts"),
      .project = arguments.has("project") ? *arguments.value("project") : default_project(invocation.root),
      .lease = lease_of(arguments, pipeline_lease),
      .queue_timeout = arguments.duration("queue-timeout")};
  try {
    invocation.site = site_of(arguments, invocation.config);
  } catch (const Error& error) {
    if (preview.needs_cluster()) throw;
    settings.no_site = error;
  }
  LogPrinter logs(arguments.has("json") ? STDERR_FILENO : STDOUT_FILENO);
  logs.names_jobs = true;
  const ci::PipelineResult result =
      ci::run_pipeline(std::move(pipeline), preview, invocation, settings, logs);
  logs.finish();
  report_pipeline(result, settings.artifacts, arguments.has("json"));
  return result.exit_code;
}

int convert_ci(const Arguments& arguments) {
  const ci::Invocation invocation = invocation_of(arguments, arguments.operands()[0], false);
  const ci::Preview preview = ci::preview_pipeline(ci::load_pipeline(invocation), invocation);
  ci::print_findings(preview.findings);
  if (preview.has_errors()) return exit_bridge_failure;
  const fs::path out = arguments.value("out").value_or("ci-scripts");
  report_conversion(ci::convert_pipeline(preview, invocation, out), out, arguments.has("json"));
  return 0;
}

int check_ci(const Arguments& arguments) {
  Json files = Json::array();
  bool has_problem = false;
  for (const auto& file : arguments.operands()) {
    const ci::Invocation invocation = invocation_of(arguments, file, false);
    ci::Preview preview;
    try {
      preview = ci::preview_pipeline(ci::load_pipeline(invocation), invocation);
    } catch (const Error& error) {
      preview.findings.push_back(ci::finding_of(error));
    }
    has_problem |= preview.has_errors();
    files.push_back(preview_to_json(file, preview));
    if (arguments.has("json")) continue;
    ci::print_findings(preview.findings);
    const auto errors = std::ranges::count_if(preview.findings, &ci::Finding::is_error);
    const auto open =
        std::ranges::count_if(preview.jobs, [](const ci::PlannedJob& job) { return !job.job.labels; });
    log::print(
        errors > 0
            ? fmt::format("{}: {} problem(s)\n", printable(file), errors)
            : fmt::format("{}: ok, {} job(s){}\n", printable(file), preview.jobs.size(),
                          open > 0 ? fmt::format("; the labels of {} are known only in a run", open) : ""));
  }
  if (arguments.has("json")) log::print(dump_json({{"files", files}}) + "\n");
  return has_problem ? 1 : 0;
}

}  // namespace

Command ci_command() {
  const Flags common =
      Flags{{"job", "ID", "Only this job or step, with what it needs (repeatable)"},
            {"event", "NAME", "The event (default: $GITHUB_EVENT_NAME, else push)"},
            {"event-file", "FILE", "The event's JSON payload (default: $GITHUB_EVENT_PATH)"},
            {"input", "NAME=VALUE", "An input of the workflow, or a field of a block step (repeatable)"},
            {"var", "NAME=VALUE",
             "A member of the vars context, or a variable of a Buildkite build (repeatable)"},
            {"secret", "NAME", "Offer this variable as a secret (repeatable)"},
            {"unblock", "STEP", "Pass the block step with this key or label (repeatable)"},
            {"slurm-options", "TEXT", "For labels and agent tags that the config does not map"},
            {"allow-fork", "", "Run a pull request from a fork"},
            json_flag()} +
      site_flags();
  const Command run{
      .name = "ci run",
      .section = Section::pipelines,
      .summary = "Run a GitHub Actions workflow or a Buildkite pipeline on Slurm",
      .operands = "FILE",
      .least_operands = 1,
      .most_operands = 1,
      .flags =
          Flags{{"artifacts", "DIR", "Where artifacts go, a subfolder each (default ci-artifacts)"},
                {"project", "NAME", "Scopes concurrency groups and caches (default: the origin's URL)"},
                {"queue-timeout", "DURATION", "Fail a job that has not started by then"},
                {"lease", "DURATION", "End the jobs when unwatched for this long, or off (default 10m)"}} +
          common,
      .details = "Exits 1 if a job has failed, and 125 if the file, the bridge or the cluster has.",
      .run = run_ci};
  const Command convert{.name = "ci convert",
                        .section = Section::pipelines,
                        .summary = "Write a pipeline's jobs as batch scripts for plain sbatch",
                        .operands = "FILE",
                        .least_operands = 1,
                        .most_operands = 1,
                        .flags = Flags{{"out", "DIR", "Where the scripts go (default ci-scripts)"}} + common,
                        .details = "The scripts are for this commit and this event. It makes no connection.",
                        .run = convert_ci};
  const Command check{
      .name = "ci check",
      .section = Section::pipelines,
      .summary = "Say what would stop a pipeline, without running it",
      .operands = "FILE...",
      .least_operands = 1,
      .most_operands = SIZE_MAX,
      .flags = common,
      .details = "It reads every job, also those that this event would skip. Exits 1 if it finds a problem.",
      .run = check_ci};
  return {.name = "ci", .section = Section::pipelines, .members = {run, convert, check}};
}

}  // namespace bridge::cli
