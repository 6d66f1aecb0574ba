#include "bridge/ci/buildkite/plugins.hpp"
#include "bridge/ci/github/uses.hpp"
#include "tests/unit/testing.hpp"

namespace bridge::ci {
namespace {

std::string any_remote_name() {
  const Strings pieces{"org", "repo", "/", "/", "..",   ".", "@",  "#",
                       "v1",  "-",    "$", ":", ".git", " ", "\n", "é"};
  return join(
      *rc::gen::scale(0.1, rc::gen::container<Strings>(rc::gen::resize(100, rc::gen::elementOf(pieces)))),
      "");
}

}  // namespace

TEST_CASE("uses names a repository, a folder in it and a ref") {
  const auto uses = github::Uses::parse("org/repo/a/./b/@releases/v1");
  CHECK(Strings{uses.repository, uses.path, uses.ref} == Strings{"org/repo", "a/b", "releases/v1"});
  CHECK(github::Uses::parse("./").path.empty());
  CHECK(github::Uses::parse("$/a").kind == github::Uses::Kind::same_repository);
  CHECK(github::Uses::parse("docker://host:5000/image@sha256:1").path == "host:5000/image@sha256:1");
}

TEST_CASE("a plugin's name leads to its repository and its variables") {
  const auto source = buildkite::PluginSource::parse("ssh://git@host/org/my.tool-buildkite-plugin.git#v2");
  CHECK(source.url == "ssh://git@host/org/my.tool-buildkite-plugin.git");
  CHECK(Strings{source.name, source.ref} == Strings{"MY_TOOL", "v2"});
  CHECK(buildkite::PluginSource::parse("host.org/a/all.git/one").path == "one");
  CHECK(
      buildkite::PluginSource::parse("cache#v1").url.ends_with("/buildkite-plugins/cache-buildkite-plugin"));
}

TEST_CASE("no name of an action or a plugin leaves its repository, or passes git an option") {
  check_property([] {
    const std::string prefix = *rc::gen::elementOf(Strings{"", "org/repo", "org/repo/", "./", "$/"});
    const std::string text = prefix + any_remote_name() + *rc::gen::elementOf(Strings{"", "@v1", "#v1"});
    Strings paths;
    Strings arguments;
    error_of([&] {
      const auto uses = github::Uses::parse(text);
      append(paths, {uses.repository, uses.path});
      arguments.push_back(uses.ref);
    });
    error_of([&] {
      const auto source = buildkite::PluginSource::parse(text);
      paths.push_back(source.path);
      append(arguments, {source.url, source.ref});
    });
    for (const auto& path : paths) RC_ASSERT(path.empty() || stays_inside(path));
    for (const auto& argument : arguments) RC_ASSERT(!argument.starts_with('-'));
  });
}

}  // namespace bridge::ci
