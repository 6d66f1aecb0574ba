#include "bridge/run/download.hpp"

#include <deque>

#include "support/log.hpp"

namespace bridge {
namespace {

constexpr std::uint64_t download_piece_bytes = 4 << 20;
constexpr std::size_t files_per_request = 200;
constexpr std::size_t requests_in_flight = 3;

/// Cuts one stream of bytes into the listed files.
class FileSplitter {
public:
  FileSplitter(const std::vector<RemoteFile>& files, fs::path target)
      : files_(files), target_(std::move(target)) {}

  void write(std::string_view bytes) {
    for (; next_ < files_.size(); ++next_) {
      const RemoteFile& file = files_[next_];
      if (!open_) {
        create_folders((target_ / file.path).parent_path());
        open_.emplace(target_ / file.path, file.executable ? 0777 : 0666);
        written_ = 0;
      }
      const std::string_view piece = bytes.substr(0, file.size - written_);
      open_->write(piece);
      bytes.remove_prefix(piece.size());
      if ((written_ += piece.size()) < file.size) return;
      open_->commit();
      open_.reset();
    }
  }

private:
  const std::vector<RemoteFile>& files_;
  fs::path target_;
  std::size_t next_ = 0;
  std::optional<PendingFile> open_;
  std::uint64_t written_ = 0;
};

struct DownloadRequest {
  Strings command;
  std::uint64_t size = 0;
};

std::vector<DownloadRequest> download_requests(const std::string& source,
                                               const std::vector<RemoteFile>& files) {
  std::vector<DownloadRequest> requests;
  for (const auto& file : files) {
    if (file.size > download_piece_bytes) {
      for (std::uint64_t offset = 0; offset < file.size; offset += download_piece_bytes) {
        const auto size = std::min(download_piece_bytes, file.size - offset);
        requests.push_back(
            {{"send_piece", source + "/" + file.path, std::to_string(offset), std::to_string(size)}, size});
      }
      continue;
    }
    const bool has_room = !requests.empty() && requests.back().command[0] == "send_files" &&
                          requests.back().command.size() < files_per_request &&
                          requests.back().size + file.size <= download_piece_bytes;
    if (!has_room) requests.push_back({{"send_files", source}});
    requests.back().command.push_back("./" + file.path);
    requests.back().size += file.size;
  }
  return requests;
}

}  // namespace

std::vector<RemoteFile> parse_file_listing(std::string_view listing) {
  std::vector<RemoteFile> files;
  for (const auto& entry : split_records(listing, '\0')) {
    const Strings fields = split(entry, ' ', 4);
    const auto size = parse_integer(fields[0]);
    if (fields.size() != 4 || size.value_or(-1) < 0) throw Error("the cluster's list of results is damaged");
    const std::string path =
        stays_inside(fields[3]) ? fs::path(fields[3]).lexically_normal().string() : fields[3];
    files.push_back(
        {path, static_cast<std::uint64_t>(*size), (std::strtol(fields[2].c_str(), nullptr, 8) & 0100) != 0});
  }
  return files;
}

void check_fetch_target(const fs::path& folder, const std::string& path) {
  const auto refuse = [&](const std::string& cause) {
    throw Error("refusing to fetch " + path + ": " + cause, "fetch to another folder with --fetch-to");
  };
  if (!stays_inside(path)) refuse("it lies outside " + folder.string());
  const fs::path top = fs::weakly_canonical(fs::absolute(folder));
  const fs::path real =
      (fs::weakly_canonical((top / path).parent_path()) / fs::path(path).filename()).lexically_relative(top);
  if (!stays_inside(real.string())) refuse("a symbolic link leads out of " + folder.string());
  for (const auto& part : real) {
    if (to_lower(part.string()) == ".git") refuse("it lies in .git");
  }
}

void download_files(RunLink& link, const std::string& source, const std::vector<RemoteFile>& files,
                    const fs::path& target, const std::optional<std::string>& content) {
  std::uint64_t total = 0;
  for (const auto& file : files) {
    check_fetch_target(target, file.path);
    total += file.size;
  }
  FileSplitter splitter(files, target);
  if (content && content->size() == total) return splitter.write(*content);

  log::Progress progress("fetching", total);
  const auto requests = download_requests(source, files);
  std::deque<RunLink::Ticket> in_flight;
  std::size_t sent = 0;
  try {
    for (const auto& request : requests) {
      while (sent < requests.size() && in_flight.size() < requests_in_flight) {
        in_flight.push_back(link.send(requests[sent++].command));
      }
      const auto ticket = in_flight.front();
      in_flight.pop_front();
      const Reply reply = link.require("read the results", ticket);
      if (reply.out.size() != request.size) {
        throw Error("a result changed on the cluster while it was being fetched",
                    "make the job wait for the processes that write its results");
      }
      splitter.write(reply.out);
      progress.advance(request.size);
    }
  } catch (...) {
    for (const auto ticket : in_flight) link.defer("", ticket);
    throw;
  }
}

void download_file(RunLink& link, const std::string& source, const fs::path& target) {
  PendingFile file(target);
  for (std::uint64_t offset = 0;; offset += download_piece_bytes) {
    const Strings command{"send_piece", source, std::to_string(offset), std::to_string(download_piece_bytes)};
    const Reply reply = link.require("read " + source, link.send(command));
    file.write(reply.out);
    if (reply.out.size() < download_piece_bytes) return file.commit();
  }
}

}  // namespace bridge
