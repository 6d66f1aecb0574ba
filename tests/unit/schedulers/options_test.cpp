#include "schedulers/slurm/options.hpp"

#include <fmt/format.h>

#include <set>

#include "schedulers/slurm/values.hpp"
#include "support/shell.hpp"
#include "tests/unit/testing.hpp"

namespace bridge::slurm {

TEST_CASE("times keep their length in sbatch's spelling") {
  CHECK(TimeLimit::parse("30").seconds() == 1800);
  CHECK(TimeLimit::parse("30:00").seconds() == 1800);
  CHECK(TimeLimit::parse("1-12:30").seconds() == 131'400);
  CHECK_FALSE(TimeLimit::parse("UNLIMITED").seconds());
  check_property([] {
    const int seconds = *rc::gen::inRange(1, 10'000'000);
    const TimeLimit limit = TimeLimit::parse(fmt::format("{}:{}", seconds / 60, seconds % 60));
    RC_ASSERT(TimeLimit::parse(limit.to_sbatch()).seconds() == seconds);
  });
}

TEST_CASE("memory keeps its size in sbatch's spelling") {
  CHECK(MemorySize::parse("1.0001G").mebibytes() == 1025);
  for (const char* text : {"", "G", "-1G", "1.5.2G", "16X", "1e99G", "99999999999999999999T"}) {
    CHECK(!error_of([&] { MemorySize::parse(text); }).empty());
  }
  check_property([] {
    const auto mebibytes = *rc::gen::inRange<std::uint64_t>(0, 1 << 24);
    RC_ASSERT(MemorySize::parse(MemorySize::parse(std::to_string(mebibytes)).to_sbatch()).mebibytes() ==
              mebibytes);
  });
}

TEST_CASE("gres in the spelling of each release") {
  for (const char* text : {"gpu:a100:2", "gres:gpu:a100:2", "gres/gpu:a100:2", "gres/gpu:a100=2",
                           "gpu:a100:2(S:0-1)", "gpu:a100:2(IDX:0,2)"}) {
    const auto gres = parse_gres(text);
    REQUIRE(gres.size() == 1);
    CHECK((gres[0].name == "gpu" && gres[0].type == "a100" && gres[0].count == 2));
  }
}

TEST_CASE("a no-break space parts two options") {
  CHECK(Options::parse("-A ci\u00a0--mem=1G", "a test").arguments() == Strings{"--account=ci", "--mem=1G"});
}

TEST_CASE("host lists") {
  CHECK(expand_hostlist("gpu[05-06,09],gpu05,r[1-2]n[1-2]") ==
        Strings{"gpu05", "gpu06", "gpu09", "r1n1", "r1n2", "r2n1", "r2n2"});
  for (const char* text : {"gpu[", "gpu[3-1]", "gpu[a]", "n[1-999999999]"})
    CHECK(!error_of([&] { expand_hostlist(text); }).empty());
}

TEST_CASE("an array keeps its tasks in sbatch's spelling") {
  check_property([] {
    const auto tasks = *rc::gen::nonEmpty(rc::gen::container<std::set<int>>(rc::gen::inRange(0, 300)));
    const ArraySpec array{{tasks.begin(), tasks.end()}, *rc::gen::inRange(0, 3)};
    const ArraySpec again = ArraySpec::parse(array.to_sbatch());
    RC_ASSERT(again.tasks == array.tasks && again.throttle == array.throttle);
  });
}

TEST_CASE("any one-line value survives as an argument and as a directive") {
  check_property([] {
    const auto value = *rc::gen::nonEmpty(
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("a \t#'\"\\$()%|=-\xc3"))));
    Options options;
    options.set("comment", value);
    RC_ASSERT(Options::parse(shell_join(options.arguments()), "a test").get("comment") == value);
    RC_ASSERT(
        Options::from_script("#!/bin/sh\n" + join(options.directives(), "\n"), "a test").get("comment") ==
        value);
  });
}

}  // namespace bridge::slurm
