#include "bridge/cli/github_step.hpp"

#include "tests/unit/testing.hpp"

namespace bridge::cli {

TEST_CASE("a job's step outputs are read as the runner reads them") {
  CHECK(parse_step_outputs("a=1\r\n\nb=x<<y\nc<<E=\nd=2\n\nE=\na=3") ==
        Variables{{"a", "3"}, {"b", "x<<y"}, {"c", "d=2\n"}});
  CHECK(parse_step_outputs("a=1\nopen<<END\nstate=succeeded\n") == Variables{{"a", "1"}});
}

}  // namespace bridge::cli
