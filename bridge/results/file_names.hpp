#pragma once

#include "bridge/results/index.hpp"

namespace bridge::results {

// What the name of a result file tells.

inline constexpr const char* decimal_digits = "0123456789";

/// Splits a file's name into what stays the same from run to run, as `system`, and the commit.
IndexEntry guess_from_name(const std::string& relative_path);
/// Whether a file of a folder is read as results: logs, pages, pictures and hidden files are not.
bool may_hold_results(const fs::path& file);

/// Whether `bench` keeps this path of its output folder apart from the history.
bool is_outside_history(const std::string& relative_path);

/// A sort key that puts "night-9" before "night-10".
std::string padded_numbers(const std::string& name);

}  // namespace bridge::results
