#include "bridge/cli/junit.hpp"

#include "tests/unit/testing.hpp"

namespace bridge::cli {
namespace {

constexpr std::string_view nested_suites = R"(<testsuites><testsuite><testsuite>
  <testcase classname="a" name="passes"/>
  <testcase classname="same" name="same"><error><![CDATA[ first
  second]]></error></testcase></testsuite>
  <testcase name="x &amp; y"><failure message="why">more</failure></testcase>
  <testcase name="off"><skipped/></testcase></testsuite></testsuites>)";

}  // namespace

TEST_CASE("failures and errors are found in suites of any depth") {
  TestReport report;
  report.add_text(nested_suites, "");
  Strings lines;
  for (const auto& test : report.failed) lines.push_back(test.name + ": " + test.message);
  CHECK(lines == Strings{"same: first", "x & y: why"});
  CHECK((report.tests == 4 && report.skipped == 1));
}

TEST_CASE("a damaged JUnit file is refused whole, or gives printable lines") {
  check_property([](const std::string& noise) {
    std::string text(nested_suites);
    text.insert(*rc::gen::inRange<std::size_t>(0, text.size()), noise.substr(0, 5));
    TestReport report;
    if (!error_of([&] { report.add_text(text, ""); }).empty()) RC_ASSERT(report.tests == 0U);
    for (const auto& test : report.failed)
      RC_ASSERT((test.name + test.message).find_first_of("\n\r\x1b") == std::string::npos);
  });
}

}  // namespace bridge::cli
