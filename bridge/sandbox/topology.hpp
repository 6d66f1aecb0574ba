#pragma once

#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge::sandbox {

/// Stand-in devices of one kind, as in "gpu:a100:2".
struct Devices {
  std::string kind;
  std::string type;
  int count = 1;
};

struct Node {
  std::string name;
  int cpus = 16;
  int memory_gb = 64;
  std::vector<Devices> devices;
  Strings features;
  Strings partitions;
};

struct Partition {
  std::string name;
  std::string max_time = "UNLIMITED";
  bool hidden = false;
  bool is_default = false;
};

/// The nodes and partitions of a sandbox. The partition "main" holds every node.
struct Topology {
  std::vector<Node> nodes;
  std::vector<Partition> partitions;

  static Topology standard();
  static Topology load(const fs::path& file);
};

}  // namespace bridge::sandbox
