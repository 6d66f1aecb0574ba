#include "support/hash.hpp"

#include "tests/unit/testing.hpp"

namespace bridge {

TEST_CASE("the quick hash has the values that stored manifests and fingerprints rest on") {
  CHECK(to_hex(QuickHash().finish()) == "99aa06d3014798d86001c324468d497f");
  QuickHash hash;
  for (int piece = 0; piece < 1000; ++piece) hash.update("abc");
  CHECK(to_hex(hash.finish()) == "14b47fe9925960701fa2f942314cd628");
}

}  // namespace bridge
