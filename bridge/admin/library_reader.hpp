#pragma once

#include <sys/types.h>

#include "schedulers/libslurm/module.hpp"
#include "support/files.hpp"

namespace bridge::admin {

/// Asks Slurm through the libslurm module. The module is loaded in a child process, because libslurm ends its
/// process over a configuration that it cannot read, and its calls cannot be interrupted.
class LibraryReader {
public:
  /// Throws if there is no module or no Slurm configuration. Call it before any thread starts.
  LibraryReader();
  LibraryReader(const LibraryReader&) = delete;
  ~LibraryReader();

  /// Nothing if the answer is the same as the last one.
  std::optional<std::string> ask(libslurm::Topic topic, const std::string& job_id);

private:
  std::string receive(std::size_t size);

  Descriptor socket_;
  Descriptor complaints_;
  pid_t child_ = 0;
};

}  // namespace bridge::admin
