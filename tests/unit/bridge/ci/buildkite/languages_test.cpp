#include "bridge/ci/buildkite/condition.hpp"
#include "bridge/ci/buildkite/interpolate.hpp"
#include "tests/unit/testing.hpp"

namespace bridge::ci::buildkite {
namespace {

std::string text_of_pieces(const Strings& pieces) {
  return join(
      *rc::gen::scale(0.2, rc::gen::container<Strings>(rc::gen::resize(100, rc::gen::elementOf(pieces)))),
      "");
}

}  // namespace

TEST_CASE("Buildkite's interpolation has defaults, ranges and escapes") {
  const Variables variables{{"A", "abcdef"}, {"EMPTY", ""}};
  CHECK(interpolate("$A-${A}x $NONE.", variables) == "abcdef-abcdefx .");
  CHECK(interpolate("${EMPTY:-d} [${EMPTY-d}] ${NONE-${A:1:2}}", variables) == "d [] bc");
  CHECK(interpolate("${A:4} ${A: -2} ${A:1:-3} [${A:9:1}]", variables) == "ef ef bc []");
  CHECK(interpolate(R"($$A \$A $${A?} $(id) $1 $ \\$A)", variables) == R"($A $A ${A?} $(id) $1 $ \\abcdef)");
  CHECK(interpolate("${A:-x} $A", variables, {"A"}) == "${A:-x} $A");
  CHECK(contains(error_of([&] { interpolate("${NONE?name a server}", variables); }), "$NONE: name a server"));
  CHECK(contains(error_of([&] { interpolate("${A", variables); }), "write $$"));
}

TEST_CASE("doubling each dollar sign keeps a text as it is") {
  check_property([] {
    const std::string text = text_of_pieces({"$", "A", "{", "}", ":-", "?", " ", "\n", "é"});
    RC_ASSERT(interpolate(replace_all(text, "$", "$$"), {{"A", "wrong"}}) == text);
  });
}

TEST_CASE("Buildkite's conditions read the build") {
  const Variables build{{"BUILDKITE_BRANCH", "Release/1.2"},
                        {"BUILDKITE_PULL_REQUEST", "7"},
                        {"BUILDKITE_PULL_REQUEST_LABELS", "gpu,run bench"},
                        {"BUILDKITE_BUILD_NUMBER", "12"},
                        {"OWN", "x"}};
  for (const char* text :
       {"build.pull_request.id == '7' && build.number == 12",
        "build.tag == null && !build.pull_request.draft", "build.pull_request.labels includes \"run bench\"",
        R"(build.branch =~ /^release\/\d+\.[\d]$/i)", "build.tag !~ /^v/ // not a release",
        "false && false || build.env('OWN') == 'x'"}) {
    CAPTURE(text);
    CHECK(condition_holds(text, build));
  }
  for (const char* text : {"build.branch == 'release/1.2'", "build.pull_request.labels includes 'run'",
                           "build.pull_request.id == 7", "build.env('NONE') != null", "!(true || false)"}) {
    CAPTURE(text);
    CHECK_FALSE(condition_holds(text, build));
  }
  CHECK(condition_holds("build.pull_request.id == null", {{"BUILDKITE_PULL_REQUEST", "false"}}));
}

TEST_CASE("any text is a condition or a clear error") {
  check_property([] {
    const std::string text = text_of_pieces(
        {"build.branch", " ", "==", "=~", "/", "\\", "'", "(", ")", "[", "!", "&&", "1", "env("});
    const std::string problem = error_of([&] { condition_holds(text, {}); });
    RC_ASSERT(problem.empty() || problem.starts_with("bad expression"));
  });
}

TEST_CASE("a branch must match one pattern and no negated one") {
  CHECK(branch_matches({}, "main"));
  CHECK(branch_matches({"!production"}, "main"));
  CHECK(branch_matches({"main v*"}, "v1/x"));
  CHECK_FALSE(branch_matches({"v*", "!v1.*"}, "v1.1"));
  CHECK_FALSE(branch_matches({"main"}, "main2"));
}

}  // namespace bridge::ci::buildkite
