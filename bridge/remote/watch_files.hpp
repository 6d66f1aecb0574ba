#pragma once

#include "bridge/engine/commands.hpp"
#include "bridge/engine/events.hpp"
#include "bridge/remote/run_link.hpp"

namespace bridge {

/// Sends the engine's look to the login node.
RunLink::RequestId watch_files(RunLink& link, const command::Look& look);
/// Throws if the reply is a failure.
event::Looked read_look(RunLink& link, const command::Look& look, Reply reply);

}  // namespace bridge
