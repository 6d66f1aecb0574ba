#include "support/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "support/signals.hpp"

namespace bridge {

FileLock::FileLock(const fs::path& file) : path_(file) {
  create_folders(file.parent_path());
  file_ = Descriptor(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) throw system_error("cannot write " + file.string());
}

bool FileLock::try_acquire() {
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw Error(system_error("cannot lock " + path_.string()).what(), "use a folder on a local disk");
}

void FileLock::acquire() {
  while (!try_acquire()) pause_for(Milliseconds(50));
}

}  // namespace bridge
