#include "support/shell.hpp"

#include "support/process.hpp"
#include "tests/unit/testing.hpp"

namespace bridge {
namespace {

Strings awkward_words() {
  const Strings pieces{"'", "\"", "\\", " ", "\n",   "$(id)", "`", "*",    "~",
                       "=", "-",  "#",  "é", "\xff", "a",     "!", "{1,2}"};
  const auto word = rc::gen::map(rc::gen::container<Strings>(rc::gen::elementOf(pieces)),
                                 [](const Strings& parts) { return join(parts, ""); });
  return *rc::gen::scale(0.2, rc::gen::container<Strings>(word));
}

}  // namespace

TEST_CASE("bash reads quoted words back unchanged") {
  check_property([] {
    const Strings words = awkward_words();
    const auto echoed =
        run_process({"bash", "-c", "for w in " + shell_join(words) + R"(; do printf '%s\0' "$w"; done)"});
    RC_ASSERT(split_records(echoed.out, '\0') == words);
  });
}

TEST_CASE("splitting undoes quoting") {
  check_property([] {
    const Strings words = awkward_words();
    RC_ASSERT(shell_split(shell_join(words), Comments::at_hash) == words);
  });
}

TEST_CASE("an open quote and a NUL byte are refused") {
  CHECK(contains(error_of([] { shell_split("-J 'name"); }), "not closed"));
  CHECK(contains(error_of([] { shell_quote(std::string("a\0b", 3)); }), "NUL"));
}

}  // namespace bridge
