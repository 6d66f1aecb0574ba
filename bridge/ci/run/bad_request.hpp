#pragma once

#include "support/error.hpp"

namespace bridge::ci {

/// A job's request is invalid, so its step fails. Any other error while serving a request is the bridge's
/// fault.
struct BadRequest : Error {
  using Error::Error;
};

/// Runs `action`, and turns its errors into `BadRequest`.
template <typename Action>
auto on_behalf_of_job(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw BadRequest(error.what());
  }
}

}  // namespace bridge::ci
