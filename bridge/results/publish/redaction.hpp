#pragma once

#include <set>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge::results {

/// Takes a job's secrets out of its results before they are kept for good or published. A secret so short
/// that it may stand in a measurement by chance is left.
class Redactor {
public:
  explicit Redactor(const Variables& secrets);

  /// If the file `name` in `folder` has a secret in its name or text, writes a copy without it below
  /// `target`, which may be the same folder, and returns the copy's name. The content of a binary file is not
  /// changed.
  std::optional<std::string> clean_copy(const fs::path& folder, const std::string& name,
                                        const fs::path& target);

private:
  Strings texts_;
  std::set<fs::path> copies_;
};

}  // namespace bridge::results
