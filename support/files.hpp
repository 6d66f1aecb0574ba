#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace bridge {

namespace fs = std::filesystem;

/// Receives a stream piece by piece.
using Sink = std::function<void(std::string_view)>;

/// An owned file descriptor.
class Descriptor {
public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  /// False if the system reports a delayed write error.
  bool close();

private:
  int fd_;
};

/// A file that appears under its name whole, on `commit`, or not at all.
class PendingFile {
public:
  explicit PendingFile(fs::path target, unsigned mode = 0666);
  PendingFile(PendingFile&& other) noexcept;
  ~PendingFile();

  void write(std::string_view bytes);
  /// Ends writing without publishing, which frees the descriptor.
  void close();
  void commit();

private:
  fs::path target_;
  fs::path temporary_;
  Descriptor file_;
};

/// A private folder that goes with its owner.
class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

private:
  fs::path path_;
};

/// Writes everything or throws; `name` is for the message.
void write_all(int fd, std::string_view bytes, const std::string& name);
/// Passes the file to `sink` in pieces, in constant memory.
void stream_file(const fs::path& path, const Sink& sink);
/// Refuses a file of more than `limit` bytes.
std::string read_file(const fs::path& path, std::uint64_t limit = UINT64_MAX);
/// `read_file` for what people write: see `normalize_text`.
std::string read_text(const fs::path& path, std::uint64_t limit);
/// Replaces the file atomically, creating its parent folders.
void write_file(const fs::path& path, std::string_view bytes, unsigned mode = 0666);
/// Copies in constant memory, as `write_file` writes.
void copy_whole(const fs::path& source, const fs::path& target);
void append_file(const fs::path& path, std::string_view bytes);
void create_folders(const fs::path& path);
/// True for a relative path with no ".." part.
bool stays_inside(std::string_view path);

}  // namespace bridge
