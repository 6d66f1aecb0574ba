#include "bridge/staging/pack_plan.hpp"

#include <map>

#include "support/hash.hpp"
#include "tests/unit/testing.hpp"

namespace bridge {

TEST_CASE("any series of trees is rebuilt exactly from its packs") {
  using Tree = std::map<std::string, std::string>;
  check_property([] {
    std::map<std::string, Manifest> packs;
    std::vector<Manifest> offered;
    Tree tree;
    for (int version = 0; version < 6; ++version) {
      for (int edits = *rc::gen::inRange(0, version == 0 ? 40 : 5); edits > 0; --edits) {
        const std::string path = "f" + std::to_string(*rc::gen::inRange(0, 25));
        tree[path] = sha256_hex(path + std::to_string(*rc::gen::inRange(0, 3))).substr(0, Stage::digest_size);
        if (*rc::gen::inRange(0, 4) == 0) tree.erase(path);
      }
      std::vector<StageEntry> entries;
      Strings digests;
      for (const auto& [path, digest] : tree) {
        entries.push_back({.path = path, .size = 100});
        digests.push_back(digest);
      }
      const PackPlan plan = plan_packs(entries, digests, std::exchange(offered, {}));
      Tree unpacked;
      for (const auto& [pack, stale, provided] : plan.reused) {
        for (const auto& entry : packs.at(pack).entries) unpacked[entry.path] = entry.digest;
        for (const auto& path : stale) unpacked.erase(path);
        offered.push_back(packs.at(pack));
      }
      Manifest fresh{"pack" + std::to_string(version)};
      for (const auto index : plan.missing) {
        fresh.entries.push_back({entries[index].path, unpacked[entries[index].path] = digests[index], 100});
      }
      RC_ASSERT(unpacked == tree);
      offered.push_back(packs[fresh.pack] = Manifest::decode(fresh.pack, fresh.encode()).value());
    }
  });
}

TEST_CASE("a damaged manifest is no manifest") {
  const std::string whole = Manifest{"p", {{"a", std::string(Stage::digest_size, 'x'), 1}}}.encode();
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_FALSE(Manifest::decode("p", whole.substr(0, size)));
}

}  // namespace bridge
