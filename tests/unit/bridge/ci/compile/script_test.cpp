#include "bridge/ci/compile/script.hpp"

#include "support/process.hpp"
#include "tests/unit/testing.hpp"

namespace bridge::ci {

TEST_CASE("any text reaches a step's script and variables as it is") {
  const Strings pieces{"'", "\"", "\\",          "\n", "\r",   "$(id)", "${{", "}}", "$",
                       "{", "&",  "END_OF_STEP", "é",  "\xff", "\1",    " ",   "*"};
  const auto any_text =
      rc::gen::map(rc::gen::container<Strings>(rc::gen::resize(100, rc::gen::elementOf(pieces))),
                   [](const Strings& parts) { return join(parts, ""); });
  // One job has all the cases, since starting it costs more than a step does.
  const TemporaryFolder folder;
  Job job{.key = "job"};
  std::string expected;
  for (int seed = 0; seed < 40; ++seed) {
    const std::string known = any_text(rc::Random(2 * seed), 12).value();
    const std::string late = any_text(rc::Random(2 * seed + 1), 12).value();
    job.steps.push_back(
        {.condition = Expr::boolean(true),
         .env = {{{"LATE", Expr::text(late)}}},
         .function = "sb_run",
         .arguments = {Expr::text(folder.path()), Expr::text("sh"), Expr::text("-c"),
                       Expr::text(R"({ printf %s "$LATE" && cat "$0"; } >>seen)"), Expr::text("{0}")},
         .script = Expr::call("concat", {Expr::text(known), Expr::job_value("env.LATE"), Expr::text(known),
                                         Expr::text("\n")})});
    expected += late + known + late + known + "\n";
  }
  write_file(folder.path() / "job.sh",
             compile_script(job, split_into_allocations(job), 0, {}, {.stands_alone = true}).text);
  const Output output = run_process({"bash", "job.sh"}, {.folder = folder.path()});
  CAPTURE(output.out, output.err);
  REQUIRE(output.ok());
  CHECK(printable(read_file(folder.path() / "seen")) == printable(expected));
}

}  // namespace bridge::ci
