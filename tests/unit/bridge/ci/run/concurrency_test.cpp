#include "bridge/ci/run/concurrency.hpp"

#include "tests/unit/testing.hpp"

namespace bridge::ci {

TEST_CASE("a member of a concurrency group waits for the live ones before it") {
  using enum Concurrency::Policy;
  const std::vector<GroupMember> members{
      {1, Seconds(601), queue}, {2, Seconds(0), queue, true}, {3, Seconds(30), queue}, {4}, {5}};
  CHECK(decide_admission(members, 3, {}, Admission::waiting) == Admission::admitted);
  CHECK(decide_admission(members, 4, {}, Admission::waiting) == Admission::waiting);
  CHECK(decide_admission(members, 4, {.limit = 2}, Admission::waiting) == Admission::admitted);
  CHECK(decide_admission(members, 4, {.policy = cancel_earlier}, Admission::waiting) == Admission::admitted);
}

TEST_CASE("a later member replaces one that waits, and cancels one that runs only if it says so") {
  using enum Concurrency::Policy;
  const auto admission_of = [](std::int64_t own, Admission before, Concurrency::Policy later) {
    return decide_admission({{1}, {2}, {3, Seconds(0), later}}, own, {.policy = replace_waiting}, before);
  };
  CHECK(admission_of(1, Admission::admitted, replace_waiting) == Admission::admitted);
  CHECK(admission_of(2, Admission::waiting, replace_waiting) == Admission::superseded);
  CHECK(admission_of(2, Admission::waiting, queue) == Admission::waiting);
  CHECK(admission_of(1, Admission::admitted, cancel_earlier) == Admission::superseded);
}

TEST_CASE("age alone releases no member that names its run, and a released member stops") {
  using enum Concurrency::Policy;
  const GroupMember silent{1, Seconds(7200), queue, false, Seconds(7200)};
  const GroupMember released{1, Seconds(40), queue, true, Seconds(40)};
  CHECK(decide_admission({silent, {2}}, 2, {}, Admission::waiting) == Admission::waiting);
  CHECK(decide_admission({released, {2}}, 2, {}, Admission::waiting) == Admission::admitted);
  CHECK(decide_admission({released, {2}}, 1, {}, Admission::admitted) == Admission::superseded);
}

}  // namespace bridge::ci
