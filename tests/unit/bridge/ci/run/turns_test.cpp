#include "bridge/ci/run/turns.hpp"

#include "tests/unit/testing.hpp"

namespace bridge::ci {

TEST_CASE("a member of a concurrency group waits for the live ones before it") {
  using enum Concurrency::Policy;
  const std::vector<Ticket> tickets{
      {1, Seconds(601), queue}, {2, Seconds(0), queue, true}, {3, Seconds(30), queue}, {4}, {5}};
  CHECK(decide_turn(tickets, 3, {}, Turn::waiting) == Turn::held);
  CHECK(decide_turn(tickets, 4, {}, Turn::waiting) == Turn::waiting);
  CHECK(decide_turn(tickets, 4, {.limit = 2}, Turn::waiting) == Turn::held);
  CHECK(decide_turn(tickets, 4, {.policy = cancel_earlier}, Turn::waiting) == Turn::held);
}

TEST_CASE("a later member replaces one that waits, and cancels one that runs only if it says so") {
  using enum Concurrency::Policy;
  const auto stands = [](std::int64_t own, Turn before, Concurrency::Policy later) {
    return decide_turn({{1}, {2}, {3, Seconds(0), later}}, own, {.policy = replace_waiting}, before);
  };
  CHECK(stands(1, Turn::held, replace_waiting) == Turn::held);
  CHECK(stands(2, Turn::waiting, replace_waiting) == Turn::superseded);
  CHECK(stands(2, Turn::waiting, queue) == Turn::waiting);
  CHECK(stands(1, Turn::held, cancel_earlier) == Turn::superseded);
}

TEST_CASE("age alone frees no turn of a member that names its run, and a released member stops") {
  using enum Concurrency::Policy;
  const Ticket silent{1, Seconds(7200), queue, false, Seconds(7200)};
  const Ticket released{1, Seconds(40), queue, true, Seconds(40)};
  CHECK(decide_turn({silent, {2}}, 2, {}, Turn::waiting) == Turn::waiting);
  CHECK(decide_turn({released, {2}}, 2, {}, Turn::waiting) == Turn::held);
  CHECK(decide_turn({released, {2}}, 1, {}, Turn::held) == Turn::superseded);
}

}  // namespace bridge::ci
