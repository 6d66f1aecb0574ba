#include "bridge/run/coordinator.hpp"

#include "bridge/run/local_executor.hpp"
#include "tests/unit/testing.hpp"

namespace bridge {

TEST_CASE("a local job needs no cluster, and a site that is not known is refused") {
  struct Logs final : Observer {
    void on_log(const std::string& /*job*/, std::optional<int> /*task*/, std::string_view bytes) override {
      text += bytes;
    }
    std::string text;
  } logs;
  JobSpec job;
  job.name = job.executor = "north";
  job.command = {"printenv", "PLACE"};
  Cluster unused{Site()};
  LocalExecutor here(Variables{{"PATH", "/usr/bin:/bin"}, {"PLACE", "here"}});
  Coordinator coordinator(unused, RunRequest(), &here);
  CHECK_THROWS_AS(coordinator.add(job), Error);
  job.local = true;
  coordinator.add(job);

  CHECK(coordinator.run(logs).succeeded());
  CHECK(logs.text == "here\n");
}

}  // namespace bridge
