#pragma once

#include "bridge/cli/command.hpp"
#include "support/files.hpp"

namespace bridge::cli {

struct FailedTest {
  /// The job that has run it; empty where there is only one.
  std::string job;
  std::string name;
  /// One line.
  std::string message;
};

/// The tests of any number of JUnit files.
struct TestReport {
  std::size_t tests = 0;
  std::size_t skipped = 0;
  std::vector<FailedTest> failed;

  /// Throws if the text is not JUnit's XML.
  void add_text(std::string_view xml, const std::string& job);
  /// A file that cannot be read is only a warning.
  void add_file(const fs::path& file, const std::string& job);
  /// Lists the failed tests on stderr, and in the step's summary under GitHub Actions. It never throws.
  void show() const;
};

Flag junit_flag();

}  // namespace bridge::cli
