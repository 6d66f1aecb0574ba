// Version 3 of SFTP (draft-ietf-secsh-filexfer-02), as far as publishing needs it. libssh's own client cannot
// run over OpenSSH, waits a round trip for each write, and blocks for ever on a silent link.

#include <map>
#include <set>

#include "support/log.hpp"
#include "transfer/file_protocols.hpp"

namespace bridge {
namespace {

enum class Packet : std::uint8_t {
  init = 1,
  version = 2,
  open = 3,
  close = 4,
  read = 5,
  write = 6,
  setstat = 9,
  remove = 13,
  mkdir = 14,
  rmdir = 15,
  stat = 17,
  rename = 18,
  status = 101,
  extended = 200,
};

enum SftpStatus : std::uint32_t { sftp_ok = 0, sftp_end_of_file = 1, sftp_no_such_file = 2, sftp_denied = 3 };

constexpr std::uint32_t sftp_chunk = 32 << 10;
constexpr std::uint32_t sftp_requests_in_flight = 64;
constexpr std::uint32_t sftp_longest_packet = 1 << 20;
constexpr std::string_view posix_rename = "posix-rename@openssh.com";

std::string wire_number(std::uint64_t value, int bytes = 4) {
  std::string encoded;
  while (bytes-- > 0) encoded += static_cast<char>(value >> (8 * bytes));
  return encoded;
}

std::string wire_text(std::string_view text) {
  return wire_number(text.size()).append(text);
}

std::string wire_mode(unsigned mode) {
  constexpr unsigned has_permissions = 4;
  return wire_number(has_permissions) + wire_number(mode);
}

/// 0 where the bytes end early.
std::uint32_t number_at(std::string_view bytes, std::size_t at) {
  std::uint32_t value = 0;
  for (std::size_t i = at; i < at + 4 && at + 4 <= bytes.size(); ++i)
    value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

std::string text_at(std::string_view bytes, std::size_t at) {
  return std::string(bytes.substr(std::min(at + 4, bytes.size()), number_at(bytes, at)));
}

struct SftpAnswer {
  std::uint32_t status = sftp_ok;
  /// A handle, data, or the words of a status.
  std::string text;

  bool ok() const { return status == sftp_ok; }
};

class SftpServer final : public FileServer {
public:
  SftpServer(std::shared_ptr<Connection> connection, Destination destination)
      : connection_(std::move(connection)),
        destination_(std::move(destination)),
        link_(connection_->subsystem("sftp")) {
    send_packet(Packet::init, 3, "");
    const std::uint32_t size = number_at(link_.receive(4), 0);
    const std::string greeting = size <= sftp_longest_packet ? link_.receive(size) : "";
    if (greeting.empty() || Packet(greeting[0]) != Packet::version)
      throw ProtocolRefused("it does not offer sftp");
    renames_over_ = contains(greeting, posix_rename);
  }

  void get(const Strings& names, const fs::path& folder) override {
    constexpr unsigned for_reading = 0x01;
    for (const auto& name : names) {
      const SftpAnswer file =
          call(Packet::open, wire_text(path_of(name)) + wire_number(for_reading) + wire_number(0));
      if (file.status == sftp_no_such_file) continue;
      if (file.status == sftp_denied)
        throw WriteOnlyServer(server_refusal("read " + name, destination_, file.text).what());
      download(require(file, "read " + name).text, name, folder / name);
    }
  }

  void put(const std::vector<Upload>& uploads) override {
    constexpr unsigned for_new_file = 0x02 | 0x08 | 0x10;
    for (const auto& upload : uploads) {
      const fs::path target = path_of(upload.name);
      const std::string partial = wire_text(partial_name(target, upload));
      const std::string action = "write " + upload.name;
      make_folder(target.parent_path());
      const SftpAnswer file =
          require(call(Packet::open, partial + wire_number(for_new_file) + wire_mode(0644)), action);
      SftpAnswer outcome = write_content(file.text, upload);
      // The mode given at creation is cut by the server's umask. A server that has no modes may refuse this.
      call(Packet::setstat, partial + wire_mode(0644));
      if (outcome.ok()) outcome = rename(partial, wire_text(target.string()));
      if (!outcome.ok()) call(Packet::remove, partial);
      require(outcome, action);
    }
  }

  Claim claim(const std::string& name) override {
    make_folder(destination_.folder);
    const std::string path = wire_text(path_of(name));
    const SftpAnswer made = call(Packet::mkdir, path + wire_mode(0755));
    return made.ok() ? Claim::granted : made.status == sftp_denied ? Claim::unsupported : Claim::taken;
  }

  void release(const std::string& name) override { call(Packet::rmdir, wire_text(path_of(name))); }

private:
  std::string path_of(const std::string& name) const { return fs::path(destination_.folder) / name; }

  void send_packet(Packet type, std::uint32_t id, const std::string& body) {
    link_.send(wire_text(static_cast<char>(type) + wire_number(id) + body));
  }

  std::uint32_t request(Packet type, const std::string& body) {
    send_packet(type, ++last_id_, body);
    return last_id_;
  }

  SftpAnswer await(std::uint32_t id) {
    while (!answers_.contains(id)) {
      const std::uint32_t size = number_at(link_.receive(4), 0);
      const std::string packet = link_.receive(std::min(size, sftp_longest_packet));
      if (size < 5 || packet.size() != size) throw broken_link(destination_);
      const bool is_status = Packet(packet[0]) == Packet::status;
      answers_[number_at(packet, 1)] = {is_status ? number_at(packet, 5) : sftp_ok,
                                        text_at(packet, is_status ? 9 : 5)};
    }
    return std::move(answers_.extract(id).mapped());
  }

  SftpAnswer call(Packet type, const std::string& body) { return await(request(type, body)); }

  SftpAnswer require(SftpAnswer answer, const std::string& action) const {
    if (!answer.ok()) throw server_refusal(action, destination_, answer.text);
    return answer;
  }

  void make_folder(const fs::path& folder) {
    if (folder.empty() || !known_folders_.insert(folder).second) return;
    const std::string path = wire_text(folder.string());
    if (call(Packet::stat, path).ok()) return;
    make_folder(folder.parent_path());
    const SftpAnswer made = call(Packet::mkdir, path + wire_mode(0755));
    if (made.ok()) {
      call(Packet::setstat, path + wire_mode(0755));
    } else if (!call(Packet::stat, path).ok()) {
      require(made, "make the folder " + folder.string());
    }
  }

  /// Writes and closes; the answer is the first failure, if any.
  SftpAnswer write_content(const std::string& handle, const Upload& upload) {
    SftpAnswer outcome;
    std::uint32_t answered = last_id_;
    const auto collect = [&](std::uint32_t leaving) {
      while (last_id_ - answered > leaving) {
        if (SftpAnswer answer = await(++answered); outcome.ok()) outcome = std::move(answer);
      }
    };
    log::Progress progress(upload.name, fs::file_size(upload.source));
    std::uint64_t offset = 0;
    stream_file(upload.source, [&](std::string_view piece) {
      for (std::size_t at = 0; at < piece.size() && outcome.ok(); at += sftp_chunk) {
        request(Packet::write,
                wire_text(handle) + wire_number(offset + at, 8) + wire_text(piece.substr(at, sftp_chunk)));
        collect(sftp_requests_in_flight);
      }
      offset += piece.size();
      progress.advance(piece.size());
    });
    request(Packet::close, wire_text(handle));
    collect(0);
    return outcome;
  }

  SftpAnswer rename(const std::string& from, const std::string& to) {
    if (renames_over_) return call(Packet::extended, wire_text(posix_rename) + from + to);
    if (call(Packet::rename, from + to).ok()) return {};
    call(Packet::remove, to);
    return call(Packet::rename, from + to);
  }

  void download(const std::string& handle, const std::string& name, const fs::path& target) {
    create_folders(target.parent_path());
    PendingFile file(target);
    std::uint64_t offset = 0;
    bool at_end = false;
    for (std::uint32_t batch = 2; !at_end; batch = std::min(batch * 4, sftp_requests_in_flight)) {
      const std::uint64_t start = offset;
      const std::uint32_t first_id = last_id_ + 1;
      const auto offset_of = [&](std::uint32_t i) { return start + std::uint64_t{i} * sftp_chunk; };
      for (std::uint32_t i = 0; i < batch; ++i)
        request(Packet::read, wire_text(handle) + wire_number(offset_of(i), 8) + wire_number(sftp_chunk));
      for (std::uint32_t i = 0; i < batch; ++i) {
        const SftpAnswer answer = await(first_id + i);
        // After a short read the later answers leave a gap, and are asked for again.
        if (at_end || offset != offset_of(i)) continue;
        at_end = answer.status == sftp_end_of_file || require(answer, "read " + name).text.empty();
        if (at_end) continue;
        file.write(answer.text);
        offset += answer.text.size();
      }
    }
    call(Packet::close, wire_text(handle));
    file.commit();
  }

  std::shared_ptr<Connection> connection_;
  Destination destination_;
  Conversation link_;
  bool renames_over_ = false;
  std::uint32_t last_id_ = 0;
  std::map<std::uint32_t, SftpAnswer> answers_;
  std::set<fs::path> known_folders_;
};

}  // namespace

std::unique_ptr<FileServer> open_sftp(std::shared_ptr<Connection> connection,
                                      const Destination& destination) {
  return std::make_unique<SftpServer>(std::move(connection), destination);
}

}  // namespace bridge
