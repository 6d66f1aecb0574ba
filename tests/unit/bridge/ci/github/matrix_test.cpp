#include "bridge/ci/github/matrix.hpp"

#include "tests/unit/testing.hpp"

namespace bridge::ci::github {
namespace {

Strings jobs_of(const std::string& matrix) {
  Strings jobs;
  for (const auto& job : expand_matrix(parse_json(matrix))) {
    Strings values;
    for (const auto& [key, value] : job.members()) values.push_back(key + "=" + value.to_text());
    jobs.push_back(join(values, " "));
  }
  return jobs;
}

}  // namespace

TEST_CASE("include extends the jobs whose own values it keeps, and is a new job otherwise") {
  CHECK(jobs_of(R"({"gpu": ["a", "b"], "cc": ["x"], "include": [
                     {"opt": 1}, {"gpu": "b", "opt": 2}, {"gpu": "c"}, {"gpu": "c", "cc": "y"}]})") ==
        Strings{"gpu=a cc=x opt=1", "gpu=b cc=x opt=2", "gpu=c", "gpu=c cc=y"});
  CHECK(jobs_of(R"({"include": [{"n": 1}, {"n": 2}]})") == Strings{"n=1", "n=2"});
}

TEST_CASE("exclude matches in part, also within a value, and include can add a job back") {
  CHECK(jobs_of(R"({"n": [1, 2], "os": [{"name": "a", "v": 1}, {"name": "b"}],
                    "exclude": [{"os": {"name": "a"}}, {"n": 2}], "include": [{"n": 2}]})") ==
        Strings{"n=1 os=Object", "n=2"});
}

TEST_CASE("a matrix that is empty or malformed is refused") {
  CHECK(contains(error_of([] { jobs_of(R"({"n": []})"); }), "at least one value"));
  CHECK(contains(error_of([] { jobs_of(R"({"n": [1], "exclude": [{"m": 1}]})"); }), "names 'm'"));
  CHECK(contains(error_of([] { jobs_of(R"({"n": [1], "exclude": [{"n": 1}]})"); }), "makes no job"));
  CHECK(contains(error_of([] { jobs_of("[1]"); }), "must be a map"));
}

}  // namespace bridge::ci::github
