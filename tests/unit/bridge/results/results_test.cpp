#include <cmath>

#include "bridge/results/compare/statistics.hpp"
#include "bridge/results/compare/steps.hpp"
#include "bridge/results/direction.hpp"
#include "bridge/results/index.hpp"
#include "bridge/results/units.hpp"
#include "support/table.hpp"
#include "tests/unit/testing.hpp"
#include "transfer/file_servers/file_server.hpp"

namespace bridge::results {

TEST_CASE("Mann-Whitney is exact, with and without ties") {
  // Of the 20 ways to choose three ranks of six, one is the top three, and two reach the next sum.
  CHECK(mann_whitney(Samples{1, 2, 3}, Samples{4, 5, 6}).second_is_greater == Approx(1.0 / 20));
  CHECK(mann_whitney(Samples{1, 2, 4}, Samples{3, 5, 6}).second_is_greater == Approx(2.0 / 20));
  CHECK(mann_whitney(Samples{0, 0, 1}, Samples{1, 1, 1}).second_is_greater == Approx(4.0 / 20));
  CHECK(mann_whitney(Samples(40, 0), Samples(40, 0)).second_is_greater == 1);
}

TEST_CASE("Student's t and Benjamini-Hochberg give the textbook values") {
  CHECK(t_upper_tail(2.228, 10) == Approx(0.025).margin(1e-4));
  CHECK(t_upper_tail(-1, 1) == Approx(0.75));
  const Samples adjusted = adjust_for_false_discoveries(Samples{0.04, 0.01, 0.03, 0.5});
  CHECK(adjusted[1] == Approx(0.04));
  CHECK(adjusted[0] == Approx(0.16 / 3));
  CHECK(adjusted[2] == Approx(0.16 / 3));
}

TEST_CASE("a lasting change is a step, and one bad night is not") {
  Samples runs;
  for (int i = 0; i < 60; ++i) runs.push_back((i >= 40 ? 120 : i == 15 ? 150 : 100) + std::sin(i * 7));
  const auto steps = find_steps(runs, 0.05);
  REQUIRE(steps.size() == 1);
  CHECK(steps[0].at == 40);
}

TEST_CASE("units convert within their kind, and a rate is better when higher") {
  CHECK(*conversion_factor("seconds", "µs") == Approx(1e6));
  CHECK(*conversion_factor("Gb/s", "MB/s") == Approx(125));
  CHECK_FALSE(conversion_factor("ms", "MiB"));
  CHECK(natural_direction("req/s", "served").better == Better::higher);
  CHECK(natural_direction("ns/op", "parse").better == Better::lower);
}

TEST_CASE("CSV as spreadsheets save it reads like a clean file") {
  const std::string text =
      GENERATE("name,unit,value\nsort,ms,1234.5\nsort,s,2\n",
               "\xEF\xBB\xBFName;UNIT;Value\r\nsort;ms;1234,5\r\n;;\r\nsort;s;2",
               "Nightly results\n\nvalue\t name \tunit\n1.234,5\tsort\tms\n2\tsort\tseconds\n",
               "name,unit,value\nsort,ms,1234.5\nsort,s,2\nTotal,,1236.5\n",
               "sep=,\n\"name\",\"unit\",\"value\",\nsort,ms,\"1,234.5\",\nsort,s,2.0,\n");
  const auto measurements = parse_results(text).measurements;
  REQUIRE(measurements.size() == 1);
  CHECK(measurements[0].samples == Samples{1234.5, 2000});
}

TEST_CASE("a number that can be read in two ways is refused with its line") {
  CHECK(
      contains(error_of([] { parse_results("name;unit;value\na;ms;1.234\n"); }), "line 2: '1.234' could be"));
}

TEST_CASE("any text is read as results, or refused with an error") {
  check_property([] {
    const Strings pieces{"name,unit,value\n",
                         "a",
                         ",",
                         ";",
                         "\"",
                         "\n",
                         "1",
                         ".",
                         "[",
                         "{",
                         "}",
                         "]",
                         ":",
                         "NaN",
                         "<",
                         "\xff",
                         "\\"};
    const std::string text = join(*rc::gen::container<Strings>(rc::gen::elementOf(pieces)), "");
    error_of([&] {
      for (const auto& measurement : parse_results(text).measurements)
        RC_ASSERT(measurement.failure || std::isfinite(measurement.centre()));
    });
  });
}

TEST_CASE("ancestry orders results, whatever the clocks say") {
  Index index;
  index.add(Commit{.id = "aaaa", .time = 200});
  index.add(Commit{.id = "bbbb", .time = 100, .ancestors = {"aaa"}});
  index.add(IndexEntry{.file = "child", .commit = "bbbb", .measured_at = 1});
  index.add(IndexEntry{.file = "parent", .commit = "aaaa", .measured_at = 2});
  CHECK(index.ordered().back().file == "child");
}

TEST_CASE("a destination is a server's folder or a local one") {
  const auto described = [](const std::string& text) { return Destination::parse(text).description(); };
  CHECK(described("ci@host:~/www/") == "ci@host:www");
  CHECK(described("host:") == "host:.");
  CHECK(Destination::parse("[::1]:/srv").host == "[::1]");
  CHECK(described("ssh://ci@host:2222/srv/www") == "ci@host:2222:/srv/www");
  CHECK(Destination::parse("./a:b").host.empty());
  CHECK(contains(error_of([] { Destination::parse("https://host/www"); }), "cannot publish"));
}

TEST_CASE("a table's rows are one line each and fit the width, whatever the text") {
  check_property([](const Strings& names) {
    TextTable table({{"NAME", TextTable::Fit::shrink}, {"END"}});
    for (const auto& name : names) table.add({name + "漢字", "end"});
    const Strings lines = split_lines(table.render(30));
    RC_ASSERT(lines.size() == names.size() + 1);
    for (const auto& line : lines)
      RC_ASSERT(display_width(line) == display_width(lines[0]) && display_width(line) <= 30U);
  });
}

}  // namespace bridge::results
