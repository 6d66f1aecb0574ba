#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "support/error.hpp"

namespace bridge {
namespace {

/// The read end and the write end.
std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void read_available(Descriptor& from, std::string& to) {
  std::array<char, 1 << 16> buffer;
  const auto size = ::read(from.get(), buffer.data(), buffer.size());
  if (size > 0) to.append(buffer.data(), static_cast<std::size_t>(size));
  if (size == 0 || (size < 0 && errno != EINTR)) from.close();
}

}  // namespace

Process::Process(const Strings& command, const ProcessOptions& options) : own_session_(options.own_session) {
  const auto program = find_program(command.at(0));
  if (!program)
    throw Error(command[0] + " is not installed on this machine", "install it, or put it on the PATH");
  Descriptor child_in;
  Descriptor child_out;
  Descriptor child_err;
  std::tie(child_in, in_) = make_pipe();
  std::tie(out_, child_out) = make_pipe();
  std::tie(err_, child_err) = make_pipe();
  ::fcntl(in_.get(), F_SETFL, O_NONBLOCK);

  // posix_spawn can change folder only from glibc 2.29 on.
  Strings arguments;
  if (!options.folder.empty()) {
    arguments = {"/bin/sh", "-c", R"(cd -- "$0" && exec "$@")", fs::absolute(options.folder)};
  }
  arguments.push_back(*program);
  arguments.insert(arguments.end(), command.begin() + 1, command.end());
  Strings variables;
  for (const auto& [name, value] : options.environment.value_or(current_environment())) {
    variables.push_back(name + "=" + value);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!options.inherits_streams) {
    posix_spawn_file_actions_adddup2(&actions, child_in.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child_out.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child_err.get(), STDERR_FILENO);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);  // The bridge ignores it; its children must not inherit that.
  posix_spawnattr_setsigdefault(&attributes, &restored);
  sigset_t none_blocked;
  sigemptyset(&none_blocked);
  posix_spawnattr_setsigmask(&attributes, &none_blocked);
  posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | (own_session_ ? POSIX_SPAWN_SETSID : 0));
  const int failure = ::posix_spawn(&pid_, arguments[0].c_str(), &actions, &attributes,
                                    c_strings(arguments).data(), c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) throw system_error("cannot start " + command[0]);
}

Process::~Process() {
  if (poll_exit()) return;
  ::kill(pid_, SIGKILL);
  reap(0);
}

bool Process::exchange(std::string_view& input, std::string& out, std::string& err, Milliseconds wait) {
  if (!in_) input = {};
  std::array<pollfd, 3> watched{{{.fd = input.empty() ? -1 : in_.get(), .events = POLLOUT},
                                 {.fd = out_.get(), .events = POLLIN},
                                 {.fd = err_.get(), .events = POLLIN}}};
  if (!out_ && !err_) return false;
  if (::poll(watched.data(), watched.size(), static_cast<int>(wait.count())) <= 0) return true;
  if (watched[0].revents != 0) {
    const auto written = ::write(in_.get(), input.data(), input.size());
    if (written >= 0) input.remove_prefix(static_cast<std::size_t>(written));
    if (written < 0 && errno == EPIPE) in_.close();
  }
  if (watched[1].revents != 0) read_available(out_, out);
  if (watched[2].revents != 0) read_available(err_, err);
  return out_ || err_;
}

void Process::close_input() {
  in_.close();
}

std::optional<int> Process::exit_status() {
  return reap(0);
}

std::optional<int> Process::poll_exit() {
  return reap(WNOHANG);
}

void Process::signal(int number) {
  if (own_session_ || !status_) ::kill(own_session_ ? -pid_ : pid_, number);
}

std::optional<int> Process::reap(int flags) {
  while (!status_) {
    int status = 0;
    const pid_t ended = ::waitpid(pid_, &status, flags);
    if (ended == 0) break;
    if (ended > 0) status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (ended < 0 && errno != EINTR) status_ = -1;
  }
  return status_;
}

Output run_process(const Strings& command, const ProcessOptions& options, std::string_view input) {
  Process process(command, options);
  return run_to_end(process, input);
}

}  // namespace bridge
