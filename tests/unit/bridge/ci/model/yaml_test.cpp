#include "bridge/ci/model/yaml.hpp"

#include "tests/unit/testing.hpp"

namespace bridge::ci {
namespace {

std::string yaml_problem(const std::string& text) {
  return error_of([&] { Yaml::parse(text, "p.yml"); });
}

}  // namespace

TEST_CASE("anchors and merge keys are resolved, and a map's own keys win") {
  const Yaml root = Yaml::parse("base: &b {x: 1, y: 2}\nuse:\n  y: 3\n  <<: *b\n", "p.yml");
  CHECK(root["use"]["x"].text() == "1");
  CHECK(root["use"]["y"].text() == "3");
  CHECK(root["use"]["y"].where() == "p.yml:3");
}

TEST_CASE("only plain scalars have types, and 'on' and 'no' stay text") {
  const Yaml root = Yaml::parse("[3.10, '3.10', True, no, ~, on]", "p.yml");
  Strings sources;
  for (const auto& item : root.list()) sources.push_back(item.scalar().source());
  CHECK(sources == Strings{"3.1", "'3.10'", "true", "'no'", "null", "'on'"});
}

TEST_CASE("YAML that cannot be trusted is refused with its line") {
  CHECK(yaml_problem("a: 1\na: 2\n").starts_with("p.yml:2: 'a' is given twice"));
  CHECK(yaml_problem("a:\n\t- 1\n").starts_with("p.yml:2: bad YAML"));
  CHECK(yaml_problem("a: &a\n  b: *a\n").starts_with("p.yml:2: *a has no anchor"));
  CHECK(yaml_problem("if: !cancelled()\n").starts_with("p.yml:1: YAML reads !cancelled() as a tag"));
  CHECK(yaml_problem("a: 1\n---\nb: 2\n").starts_with("p.yml:3: a second YAML document"));
  CHECK(contains(yaml_problem(std::string(100'000, '[')), "p.yml:1:"));
}

}  // namespace bridge::ci
