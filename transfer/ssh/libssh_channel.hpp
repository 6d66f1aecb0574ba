#pragma once

#include <libssh/libssh.h>

#include "transfer/connection.hpp"

namespace bridge {

/// Repeats a call on a non-blocking session while it returns `again`, for at most `silence_limit`. A blocking
/// call would notice neither a silent link nor a signal.
int repeat_while(ssh_session session, int again, const std::function<int()>& call);

using ChannelRequest = int (*)(ssh_channel, const char*);
std::unique_ptr<CommandStream> open_libssh_channel(ssh_session session, ChannelRequest request,
                                                   const std::string& argument);
/// See `Connection::interact`.
int run_libssh_session(ssh_session login, const Session& session);

}  // namespace bridge
