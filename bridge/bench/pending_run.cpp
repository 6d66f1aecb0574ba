#include "bridge/bench/pending_run.hpp"

#include "support/error.hpp"
#include "support/format_version.hpp"
#include "support/json.hpp"

namespace bridge::bench {
namespace {

constexpr int pending_run_format_version = 1;

}  // namespace

std::optional<PendingRun> PendingRun::load(const fs::path& file) {
  if (!fs::exists(file)) return std::nullopt;
  const std::string repair = "check that no job of this suite is queued, and remove the file";
  try {
    const Json json = Json::parse(read_file(file));
    check_document_version(json, pending_run_format_version, file, repair);
    return PendingRun{json.at("run_id"),
                      json.at("commit"),
                      json.at("base_commit"),
                      json.at("fingerprint"),
                      json.at("cells").get<decltype(cells)>(),
                      json.value("uncommitted", false),
                      json.value("started_at", UnixTime{0})};
  } catch (const Json::exception& error) {
    throw Error(file.string() + " is damaged: " + error.what(), repair);
  }
}

void PendingRun::save(const fs::path& file) const {
  write_file(file, dump_json({{"format_version", pending_run_format_version},
                              {"run_id", run_id},
                              {"commit", commit},
                              {"base_commit", base_commit},
                              {"fingerprint", fingerprint},
                              {"cells", cells},
                              {"uncommitted", uncommitted},
                              {"started_at", started_at}}) +
                       "\n");
}

}  // namespace bridge::bench
