#include "bridge/run/coordinator.hpp"

#include "bridge/run/local_executor.hpp"
#include "tests/unit/testing.hpp"

namespace bridge {

TEST_CASE("one plan spans the executors that its jobs name") {
  struct Logs final : Observer {
    void on_log(const std::string& job, std::optional<int> /*task*/, std::string_view bytes) override {
      text[job] += bytes;
    }
    std::map<std::string, std::string> text;
  } logs;
  const auto job_on = [](const std::string& executor) {
    JobSpec job;
    job.name = job.executor = executor;
    job.command = {"printenv", "PLACE"};
    return job;
  };
  Cluster unused{Site()};
  LocalExecutor east(Variables{{"PATH", "/usr/bin:/bin"}, {"PLACE", "in the east"}});
  LocalExecutor west(Variables{{"PATH", "/usr/bin:/bin"}, {"PLACE", "in the west"}});
  Coordinator coordinator(unused, RunRequest());
  coordinator.add_executor("east", east);
  coordinator.add_executor("west", west);
  coordinator.add(job_on("east"));
  coordinator.add(job_on("west"));
  CHECK_THROWS_AS(coordinator.add(job_on("north")), Error);

  CHECK(coordinator.run(logs).succeeded());
  CHECK(logs.text ==
        std::map<std::string, std::string>{{"east", "in the east\n"}, {"west", "in the west\n"}});
}

}  // namespace bridge
