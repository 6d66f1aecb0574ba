#include "bridge/admin/slurm_source.hpp"

#include <set>

#include "schedulers/slurm/job_report.hpp"
#include "schedulers/slurm/printed.hpp"
#include "support/log.hpp"

namespace bridge::admin {
namespace {

Strings command_for(Topic topic, const std::string& job_id) {
  switch (topic) {
    case Topic::jobs:
      return {"ask_slurm", "squeue", "--all", "--local", "--noheader", "--sort=i", slurm::job_format()};
    case Topic::job:
      return {"ask_slurm",        "squeue",           "--all", "--noheader", "--states=all",
              "--jobs=" + job_id, slurm::job_format()};
    case Topic::job_details:
      return {"ask_slurm", "scontrol", "--all", "show", "job", job_id};
    default:
      return {"ask_slurm", "scontrol",   "--all", "--local",
              "--details", "--oneliner", "show",  topic == Topic::nodes ? "node" : "partition"};
  }
}

}  // namespace

SlurmSource::SlurmSource(Cluster& cluster, Backend backend) : cluster_(cluster), backend_(backend) {
  cluster_.load("remote/runs.sh");
  cluster_.load("remote/views.sh");
  const bool is_here = cluster.site().endpoint.transport == Transport::local && !env_value("SLURM_CLUSTERS");
  if (backend == Backend::libslurm && !is_here) {
    throw Error("libslurm reaches only this machine's own cluster",
                "run this on the login node with --transport local, or use --backend cli");
  }
  try {
    if (is_here && backend != Backend::cli) library_ = std::make_unique<LibraryReader>();
  } catch (const Error& error) {
    give_up_library(error);
  }
}

void SlurmSource::give_up_library(const Error& error) {
  if (backend_ == Backend::libslurm) throw error;
  log::debug("{}", error.what());
  library_.reset();
}

const Snapshot& SlurmSource::load(const std::vector<Topic>& topics, const std::string& job_id) {
  try {
    if (library_)
      library_->ask(topics, job_id, [this](Topic topic, std::string text) { take(topic, std::move(text)); });
    snapshot_.now = unix_now();
    // A library that has answered once is sound, and a later failure is the controller's.
    if (library_) backend_ = Backend::libslurm;
  } catch (const Error& error) {
    give_up_library(error);
  }
  if (!library_) ask_commands(topics, job_id);

  slurm::assign_partitions(snapshot_.nodes, snapshot_.partitions);
  const GpuTypes types(snapshot_.nodes);
  for (auto* jobs : {&snapshot_.jobs, &snapshot_.asked}) {
    for (auto& job : *jobs) {
      if (!job.gpus.empty() && !job.node_list.empty())
        types.fill_in(job.gpus, slurm::reported_nodes(job.node_list));
    }
  }
  return snapshot_;
}

void SlurmSource::ask_commands(const std::vector<Topic>& topics, const std::string& job_id) {
  RemoteShell& shell = cluster_.shell();
  std::vector<RemoteShell::Ticket> tickets;
  tickets.reserve(topics.size());
  for (const Topic topic : topics) tickets.push_back(shell.queue(command_for(topic, job_id)));
  const auto clock = shell.send({"printf", "%(%s)T", "-1"});
  std::vector<Reply> replies;
  replies.reserve(topics.size());
  for (const auto ticket : tickets) replies.push_back(shell.await(ticket));
  snapshot_.now = slurm::number_or_zero(shell.await(clock).out);
  for (std::size_t i = 0; i < topics.size(); ++i) {
    cluster_.check("ask Slurm", replies[i]);
    take(topics[i], std::move(replies[i].out));
  }
}

void SlurmSource::take(Topic topic, std::string text) {
  const std::string separator = library_ ? std::string(1, '\0') : slurm::field_separator();
  if (topic == Topic::jobs) snapshot_.jobs = slurm::parse_jobs(text, separator);
  if (topic == Topic::job) snapshot_.asked = slurm::parse_jobs(text, separator);
  if (topic == Topic::nodes) snapshot_.nodes = slurm::parse_nodes(text);
  if (topic == Topic::partitions) snapshot_.partitions = slurm::parse_partitions(text);
  if (topic == Topic::job_details) snapshot_.details = std::move(text);
}

GpuTypes::GpuTypes(const std::vector<slurm::Node>& nodes) {
  for (const auto& node : nodes) {
    for (const auto& kind : node.gpus()) by_node_.emplace(node.name, kind.type);
  }
}

void GpuTypes::fill_in(std::vector<slurm::Gres>& gpus, const Strings& nodes) const {
  if (gpus.size() != 1 || !gpus[0].type.empty()) return;
  std::set<std::string> types;
  for (const auto& node : nodes) {
    for (auto [kind, end] = by_node_.equal_range(node); kind != end; ++kind) types.insert(kind->second);
  }
  if (types.size() == 1) gpus[0].type = *types.begin();
}

}  // namespace bridge::admin
