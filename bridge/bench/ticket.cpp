#include "bridge/bench/ticket.hpp"

#include "support/error.hpp"
#include "support/format_version.hpp"
#include "support/json.hpp"

namespace bridge::bench {
namespace {

constexpr int ticket_format_version = 1;

}  // namespace

std::optional<Ticket> Ticket::load(const fs::path& file) {
  if (!fs::exists(file)) return std::nullopt;
  const std::string repair = "check that no job of this suite is queued, and remove the file";
  try {
    const Json json = Json::parse(read_file(file));
    check_document_version(json, ticket_format_version, file, repair);
    return Ticket{json.at("run_id"),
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

void Ticket::save(const fs::path& file) const {
  write_file(file, dump_json({{"format_version", ticket_format_version},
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
