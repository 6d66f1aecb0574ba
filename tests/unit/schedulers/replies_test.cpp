#include "schedulers/slurm/job_report.hpp"
#include "schedulers/slurm/sbatch_reply.hpp"
#include "schedulers/slurm/wait_reason.hpp"
#include "tests/unit/testing.hpp"

namespace bridge::slurm {
namespace {

std::string with_separators(const std::string& text) {
  return replace_all(text, "|", "\x1f");
}

SbatchReply::Kind refusal_kind(const std::string& error, int status = 1) {
  return parse_sbatch_reply({status, "", "sbatch: error: " + error}).kind;
}

}  // namespace

TEST_CASE("sbatch's id is found in each of its forms") {
  for (const char* out : {"812\n", "812;gpucluster\n", "You have 4200 hours left\n812\nplugin: 3 credits\n",
                          "Submitted batch job 812\n", "2024\nSubmitted batch job 812 on cluster gpu\r\n"}) {
    CHECK(parse_sbatch_reply({0, out, "sbatch: error: retrying"}).job_id == "812");
  }
}

TEST_CASE("sbatch's failures are told apart") {
  using Kind = SbatchReply::Kind;
  CHECK(refusal_kind("Batch job submission failed: Socket timed out on send/recv operation") ==
        Kind::uncertain);
  CHECK(refusal_kind("Batch job submission failed: Unable to contact slurm controller (connect failure)") ==
        Kind::uncertain);
  CHECK(refusal_kind("", 137) == Kind::uncertain);
  CHECK(refusal_kind("no id at all", 0) == Kind::uncertain);
  CHECK(refusal_kind("AssocMaxSubmitJobLimit") == Kind::no_room);
  CHECK(refusal_kind("QOSMaxSubmitJobPerUserLimit") == Kind::no_room);
  CHECK(refusal_kind("unrecognized option", 255) == Kind::refused);
  CHECK(refusal_kind(
            "Batch job submission failed: Invalid account or account/partition combination specified") ==
        Kind::refused);
}

TEST_CASE("squeue's exit codes of old and new releases") {
  const auto code_of = [](const std::string& field) {
    return parse_queue(with_separators("5|N/A|FAILED|" + field + "|1|2|3|n1|NonZeroExitCode|N/A|gpu|/f\n"))
        .at(0)
        .exit_code;
  };
  CHECK(code_of("1792") == 7);
  CHECK(code_of("9") == 137);
  CHECK(code_of("7:0") == 7);
  CHECK(code_of("0:9") == 137);
}

TEST_CASE("squeue's rows, among a cluster's heading and a site's chatter") {
  const auto reports = parse_queue(with_separators(
      "CLUSTER: gpu\nquota: 80%\n"
      "5|3|PENDING|0:0|10|N/A|N/A||ReqNodeNotAvail, UnavailableNodes:g[1-2]|N/A|gpu,cpu|/a b/c\n"
      "6|N/A|RUNNING|0|10|11|NONE|g[08-10]|None|N/A|gpu|/d\n"
      "7|N/A|EXPEDITING|0:0|10|11|12|(null)|None|N/A|gpu|/d\n"));
  REQUIRE(reports.size() == 3);
  CHECK((reports[0].task == 3 && reports[0].started_at == 0 && reports[0].folder == "/a b/c"));
  CHECK(reports[0].reason == "ReqNodeNotAvail, UnavailableNodes:g[1-2]");
  CHECK(reports[1].nodes == Strings{"g08", "g09", "g10"});
  CHECK((reports[2].state_name == "EXPEDITING" && !reports[2].has_ended() && reports[2].nodes.empty()));
}

TEST_CASE("sacct's rows, steps and ranges") {
  const auto reports = parse_accounting(
      with_separators("5|CANCELLED by 1001|0:0|1|None|3|None assigned||/f\n"
                      "6|CANCELLED+|0:15|1|Unknown|3|n1||/f\n"
                      "7_2|COMPLETED|0:0|1|2|3|n1||/"
                      "f\n7_2.batch|COMPLETED|0:0|2|2|3|n1|2048K|\n7_2.extern|COMPLETED|0:0|2|2|3|n1|0|\n"
                      "7_2.0|OUT_OF_MEMORY|0:125|2|2|3|n1|1.50G|\n"
                      "7_[3-4%2]|PENDING|0:0|1|Unknown|Unknown|None assigned||/f\n"));
  REQUIRE(reports.size() == 5);
  CHECK((reports[0].state_name == "CANCELLED" && reports[0].nodes.empty() &&
         reports[1].state_name == "CANCELLED"));
  CHECK((reports[2].task == 2 && reports[2].step_ran_out_of_memory &&
         reports[2].peak_memory_bytes == 3ULL << 29));
  CHECK((reports[3].task == 3 && reports[4].task == 4));
}

TEST_CASE("no reply makes a parser throw") {
  const Strings pieces{"\x1f", "\x1f", "\x1f", "\n", "5", "_",  "[",
                       "1-",   "]",    ".",    ":",  "K", "-1", "99999999999999999999",
                       " ",    "nan"};
  check_property([&] {
    const std::string text = join(*rc::gen::container<Strings>(rc::gen::elementOf(pieces)), "");
    for (const auto& reports : {parse_queue(text), parse_accounting(text)}) {
      for (const auto& report : reports) RC_ASSERT(parse_integer(report.id).has_value());
    }
    const SbatchReply reply = parse_sbatch_reply({0, text, ""});
    RC_ASSERT((reply.kind == SbatchReply::Kind::submitted) == parse_integer(reply.job_id).has_value());
  });
}

TEST_CASE("which waits never end") {
  for (const char* reason :
       {"PartitionTimeLimit", "PartitionConfig", "DependencyNeverSatisfied", "BadConstraints"}) {
    CHECK(can_never_start(reason, false));
  }
  for (const char* reason :
       {"ReqNodeNotAvail, Reserved for maintenance", "PartitionDown", "Priority", "ANewReason"}) {
    CHECK_FALSE(can_never_start(reason, false));
  }
  CHECK_FALSE(can_never_start("PartitionTimeLimit", true));
}

}  // namespace bridge::slurm
