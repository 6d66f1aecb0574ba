#include "bridge/remote/file_download.hpp"

#include <algorithm>

namespace bridge {
namespace {

constexpr std::size_t file_pieces_in_flight = 3;
constexpr double smallest_file_piece = 256 << 10;
constexpr double largest_file_piece = 4 << 20;
/// Together, the pieces in flight must cover a long link's round trip.
constexpr std::chrono::duration<double> time_for_piece = Milliseconds(70);

}  // namespace

FileDownload::FileDownload(RunLink& link, std::string source, const fs::path& target)
    : link_(link), source_(std::move(source)), file_(std::in_place, target) {
  request_piece();
  take_piece(link_.await(in_flight_.front().id));
}

void FileDownload::request_piece() {
  const double at_this_rate = static_cast<double>(received_) * (time_for_piece / (Clock::now() - began_));
  const auto size =
      static_cast<std::uint64_t>(std::clamp(at_this_rate, smallest_file_piece, largest_file_piece));
  const auto id = link_.send({"send_piece", source_, std::to_string(requested_), std::to_string(size)});
  in_flight_.push_back({id, size});
  requested_ += size;
}

void FileDownload::take_piece(const Reply& reply) {
  const bool is_last = reply.out.size() < in_flight_.front().size;
  in_flight_.pop_front();
  received_ += reply.out.size();
  try {
    link_.cluster().check("read " + source_, reply);
    file_->write(reply.out);
    if (!is_last) return;
    file_->commit();
  } catch (const Error& error) {
    failure_ = error;
  }
  file_.reset();
  for (const auto& piece : std::exchange(in_flight_, {})) link_.defer("", piece.id);
}

void FileDownload::advance(Milliseconds wait) {
  if (has_ended()) return;
  while (in_flight_.size() < file_pieces_in_flight) request_piece();
  if (const auto reply = link_.poll(in_flight_.front().id, wait)) take_piece(*reply);
}

void FileDownload::finish() {
  while (!has_ended()) advance(Milliseconds(1000));
  if (failure_) throw Error(*failure_);
}

}  // namespace bridge
