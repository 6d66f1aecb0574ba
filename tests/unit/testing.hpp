#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
#else
#include <catch2/catch.hpp>
#endif
#include <rapidcheck.h>

#include <cstdlib>

#include "support/error.hpp"
#include "support/text.hpp"

namespace bridge {

/// Checks a property with a fixed seed, which RC_PARAMS overrides.
template <typename Property>
void check_property(const Property& property) {
  ::setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  CHECK(rc::check(property));
}

/// The message and hint of the error that `action` throws; empty if it throws none.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what() + ("\n" + error.hint());
  }
  return {};
}

}  // namespace bridge
