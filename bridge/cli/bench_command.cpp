#include <algorithm>

#include "bridge/bench/cell_watcher.hpp"
#include "bridge/bench/session.hpp"
#include "bridge/cli/result_flags.hpp"
#include "bridge/cli/site_flags.hpp"
#include "bridge/cli/submit_request.hpp"
#include "bridge/git/git.hpp"
#include "bridge/results/compare/comparison_output.hpp"
#include "bridge/sandbox/sandbox.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/shell.hpp"
#include "support/signals.hpp"

namespace bridge::cli {
namespace {

/// The project's config is the one beside its code, wherever cron has started the bridge.
Config config_in_checkout(const Arguments& arguments, const bench::Checkout& checkout) {
  if (arguments.has("config")) return config_of(arguments);
  const fs::path start = fs::current_path();
  fs::current_path(checkout.folder);
  Config config = config_of(arguments);
  fs::current_path(start);
  return config;
}

/// The site's name, unless --host or its variable leads to another machine than that site's own.
std::string name_in_history(const Site& site, const Config& config) {
  const auto configured = config.sites.find(site.name);
  std::string own_host = configured != config.sites.end() ? configured->second.endpoint.host : "";
  if (own_host.empty() && site.name == "sandbox") own_host = sandbox_site().endpoint.host;
  const std::string host = bench::without_user(site.endpoint.host);
  return own_host.empty() || bench::without_user(own_host) == host ? bench::without_user(site.name) : host;
}

void mask_texts(Json& value) {
  if (value.is_string()) value = log::mask(value.get<std::string>());
  if (!value.is_structured()) return;
  for (auto& item : value) mask_texts(item);
}

void print_masked(Json document) {
  mask_texts(document);
  log::print(dump_json(document) + "\n");
}

bench::BenchRequest bench_request_of(const Arguments& arguments) {
  const fs::path file = arguments.operands()[0];
  bench::BenchRequest request{.suite = bench::load_suite(file), .checkout = bench::Checkout::for_suite(file)};
  bench::Suite& suite = request.suite;
  suite.rules = rules_of(arguments, suite.rules);
  suite.max_parallel = arguments.integer("max-parallel", 1, bench::most_cells).value_or(suite.max_parallel);
  suite.rounds = arguments.integer("rounds", 2, bench::most_rounds).value_or(suite.rounds);
  if (arguments.has("no-publish")) suite.publish.reset();
  if (suite.publish) {
    results::PublishOptions& options = suite.publish->options;
    options.credentials = results_credentials(arguments, options.credentials, false);
    options.via = parse_protocol(arguments.value("via").value_or("")).value_or(options.via);
  }
  request.config = config_in_checkout(arguments, request.checkout);
  request.out =
      fs::absolute(arguments.value("out").value_or(request.checkout.folder / bench::default_output_folder));
  request.only = arguments.values("only");
  request.if_changed = arguments.has("if-changed");
  request.rerun_failed = arguments.has("rerun-failed");
  for (const auto& text : arguments.values("slurm-options"))
    request.options.merge(slurm::Options::parse(text, "--slurm-options"));
  request.run.project = arguments.value("project").value_or(default_project(request.checkout.folder));
  request.run.title = arguments.title();
  request.run.lease = lease_of(arguments, default_lease());

  if (request.if_changed && request.checkout.provenance.commit.empty()) {
    throw Error("--if-changed needs a commit", "run bench in a git repository that has one");
  }
  if (const auto reference = arguments.value("against")) {
    if (request.if_changed || request.rerun_failed) {
      throw Error(
          "--against adds nothing to the history, so --if-changed and --rerun-failed cannot go with it",
          "choose cells with --only");
    }
    request.base_commit = request.checkout.resolve(*reference);
  }
  return request;
}

void print_cells(const Arguments& arguments, const bench::BenchRequest& request, const Site& site) {
  Json cells = Json::array();
  std::string text;
  const auto chosen = bench::select_cells(request.suite, request.only);
  const auto jobs = bench::jobs_for_cells(request, chosen, site);
  for (const auto& cell : chosen) {
    const Strings options = jobs.at(cell.label).options.arguments();
    const std::string name = bench::cell_name(request.suite.name, cell.label);
    const std::string command =
        bench::plan_cell(request.suite, cell, request.checkout.provenance.commit).command;
    cells.push_back(
        {{"name", name}, {"cell", cell.values}, {"slurm_options", options}, {"command", command}});
    text += fmt::format("{}\n  {}\n  {}\n", printable(name), shell_join(options),
                        replace_all(trim(command), "\n", "\n  "));
  }
  arguments.has("json") ? print_masked({{"cells", cells}}) : log::print(log::mask(text));
}

Json bench_json(const bench::BenchRequest& request, const bench::BenchOutcome& outcome) {
  Json document = results::comparison_json(outcome.comparison);
  document.update({{"suite", request.suite.name},
                   {"commit", request.checkout.provenance.commit},
                   {"uncommitted", outcome.uncommitted},
                   {"site", request.site_name},
                   {"run_id", outcome.run_id},
                   {"skipped", outcome.skipped},
                   {"published", outcome.published},
                   {"cells", Json::array()}});
  for (const auto& cell : outcome.cells) {
    Json& row = document["cells"].emplace_back(job_to_json(cell.job));
    row.update({{"cell", cell.entry.cell},
                {"failure", cell.entry.failure},
                {"files", cell.files},
                {"log", cell.log.string()}});
  }
  return document;
}

int run_bench(const Arguments& arguments) {
  if (arguments.has("quiet") && !arguments.has("verbose")) log::set_level(log::Level::error);
  bench::BenchRequest request = bench_request_of(arguments);
  if (arguments.has("dry-run")) {
    print_cells(arguments, request, site_of(arguments, request.config, WithoutSite::proceed));
    return 0;
  }
  if (!arguments.has("allow-fork")) refuse_fork();
  const auto pull_request = pull_request_of(arguments);
  Cluster cluster(site_of(arguments, request.config));
  request.site_name = name_in_history(cluster.site(), request.config);
  catch_interrupts();
  bench::BenchOutcome outcome = bench::run_suite(cluster, request);

  results::Comparison& comparison = outcome.comparison;
  const bool has_failures = std::ranges::any_of(outcome.cells, &bench::CellResult::has_failed);
  const bool is_bad_news = has_failures || comparison.is_worse();
  comparison.warnings.insert(comparison.warnings.begin(), outcome.alerts.begin(), outcome.alerts.end());
  if (!outcome.alerts.empty() && arguments.has("quiet") && !arguments.has("verbose"))
    log::set_level(log::Level::warning);
  if (is_bad_news && !arguments.has("verbose")) log::set_level(log::Level::info);
  bench::report_failures(outcome.cells);
  if (!outcome.skipped.empty()) log::info("nothing to do: {}", outcome.skipped);
  for (const auto& warning : comparison.warnings) log::warn("{}", warning);
  if (!outcome.published.empty())
    log::info("published {} files to {}", outcome.published.size(),
              request.suite.publish->options.to.description());
  for (const auto& error : outcome.errors) log::failure(error.what(), error.hint());
  if (arguments.has("json")) {
    print_masked(bench_json(request, outcome));
  } else if (!comparison.findings.empty() && (is_bad_news || !arguments.has("quiet"))) {
    log::print(results::comparison_text(comparison, results::Verdict::improved));
  }
  if (interrupt_signal() != 0) return 128 + interrupt_signal();

  for (const auto& cell : outcome.cells) {
    if (cell.has_failed())
      comparison.warnings.push_back(log::mask(cell.job.name + " failed: " + cell.entry.failure));
  }
  if (!outcome.cells.empty()) results::write_step_summary(comparison, request.suite.name);
  if (!outcome.cells.empty() && pull_request)
    results::post_comment(*pull_request, comparison, request.suite.name);
  if (!outcome.errors.empty()) return exit_bridge_failure;
  return has_failures || (is_bad_news && arguments.has("fail-on-regression")) ? 1 : 0;
}

}  // namespace

Command bench_command() {
  return {
      .name = "bench",
      .section = Section::benchmarks,
      .summary = "Run a benchmark matrix, collect, compare and publish",
      .operands = "SUITE.toml",
      .least_operands = 1,
      .most_operands = 1,
      .flags =
          Flags{
              {"out", "DIR", "Where results and their history are kept (default bench-results)"},
              {"only", "KEY=VALUE", "Run only the cells with this value (repeatable)"},
              {"if-changed", "", "Skip the cells that have a result for this commit"},
              {"rerun-failed", "", "Run only the cells whose last run at this commit failed"},
              {"against", "REF", "Build that commit too, run both in turn in each job, and compare them"},
              {"rounds", "N", "How often --against runs each commit (default 6)"},
              {"max-parallel", "N", "At most this many cells in the queue at once"},
              {"quiet", "", "Print nothing unless something failed, regressed or was not measured as asked"},
              {"fail-on-regression", "", "Also exit 1 if a benchmark regressed or began to fail"},
              {"dry-run", "", "Print each cell's options and command; no connection"},
              {"no-publish", "", "Leave the results server alone"},
              {"via", "sftp|scp|rsync", "How to reach the results server, instead of the suite's choice"},
              {"slurm-options", "OPTIONS", "sbatch options, laid over the suite's"},
              {"lease", "DURATION",
               "End the jobs when unwatched for this long, or off (default under CI: 10m)"},
              {"project", "NAME", "Scopes caches (default: the origin's URL)"},
              {"allow-fork", "", "Run a pull request from a fork"}} +
          rule_flags() + comment_flags() + site_flags() + Flags{json_flag()},
      .details =
          "Each cell of the matrix is a job with its own copy of the work tree. A second start while the "
          "first "
          "runs only warns, and a start after a crash takes up the jobs already queued. Exits 1 if a cell "
          "failed.",
      .run = run_bench};
}

}  // namespace bridge::cli
