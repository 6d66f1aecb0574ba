#pragma once

#include <deque>

#include "bridge/job/executor.hpp"
#include "bridge/remote/run_link.hpp"

namespace bridge {

/// One file from the run's folder. Little of it is on the link at a time, so other requests can pass.
class FileDownload final : public Copy {
public:
  /// Waits for the first piece, which is all of a small file.
  FileDownload(RunLink& link, std::string source, const fs::path& target);

  /// Takes one piece, if it comes within `wait`.
  void advance(Milliseconds wait);
  bool has_ended() const override { return !file_; }
  void finish() override;

private:
  struct Piece {
    RunLink::RequestId id = 0;
    std::uint64_t size = 0;
  };

  void request_piece();
  void take_piece(const Reply& reply);

  RunLink& link_;
  std::string source_;
  std::optional<PendingFile> file_;
  std::optional<Error> failure_;
  std::deque<Piece> in_flight_;
  std::uint64_t requested_ = 0;
  std::uint64_t received_ = 0;
  Clock::time_point began_ = Clock::now();
};

}  // namespace bridge
