#pragma once

#include "bridge/results/measurement.hpp"

namespace bridge::results {

/// Which way is better, from what the unit's parts measure: work for a cost should rise, and a cost should
/// fall. Where they do not settle it, the benchmark's name gives a guess.
Direction natural_direction(std::string_view unit, std::string_view name);

}  // namespace bridge::results
