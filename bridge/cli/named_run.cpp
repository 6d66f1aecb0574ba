#include "bridge/cli/named_run.hpp"

#include "bridge/cli/site_flags.hpp"
#include "bridge/history/history.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

std::optional<RememberedRun> find_in_history(const std::string& id) {
  try {
    auto runs = remembered_runs("", id, 1);
    if (!runs.empty()) return std::move(runs[0]);
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
  return std::nullopt;
}

}  // namespace

NamedRun::NamedRun(const Arguments& arguments) : id_(arguments.operands().at(0)) {
  if (id_.empty()) throw Error("the run id is empty", "'slurm-bridge history' lists this machine's runs");
  const auto remembered = find_in_history(id_);
  if (remembered && !remembered->fetch_to.empty()) fetch_to_ = remembered->fetch_to;
  if (const auto folder = arguments.value("fetch-to")) fetch_to_ = *folder;
  const bool names_site = arguments.has("host") || arguments.has("site") || arguments.has("config") ||
                          env_value("SLURM_BRIDGE_HOST") || env_value("SLURM_BRIDGE_SITE");
  if (names_site || !remembered) {
    cluster_.emplace(site_of(arguments, config_of(arguments)));
    return;
  }
  Site site = remembered->site;
  apply_credential_variables(site.endpoint, "SLURM_BRIDGE_");
  apply_credential_flags(site.endpoint, arguments);
  cluster_.emplace(std::move(site));
}

std::unique_ptr<Coordinator> NamedRun::attach(Attachment attachment) {
  attachment.adjust = [this](JobSpec& job, const RunRequest& run) {
    // The jobs of a plan may write files of one name.
    job.fetch_to = run.kind == "submit" ? fetch_to_ : fetch_to_ / job_key(job.name);
  };
  auto coordinator = std::make_unique<Coordinator>(*cluster_, RunRequest{.run_id = id_});
  coordinator->attach(attachment);
  return coordinator;
}

RunRecord NamedRun::glance() {
  Observer nobody;
  return attach({})->glance(nobody);
}

Command command_for_run(std::string name, std::string summary, const Flags& flags,
                        std::function<int(const Arguments&)> run, std::string details) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .operands = "RUN",
          .least_operands = 1,
          .most_operands = 1,
          .flags = flags + site_flags(),
          .details = std::move(details),
          .run = std::move(run)};
}

Flag fetch_to_flag() {
  return {"fetch-to", "DIR",
          "Where results go (default: as at submission on this machine, else the current folder)"};
}

}  // namespace bridge::cli
