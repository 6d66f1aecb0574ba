#pragma once

#include "bridge/ci/github/reader.hpp"

namespace bridge::ci::github {

/// The `inputs` context: what is `given`, checked against what is `declared` and typed by it, and the
/// defaults. `caller` is where an error of the giver's is reported.
Expr bind_inputs(const Yaml& declared, const Expr::Members& given, const Reader& reader, const Yaml& caller,
                 bool must_be_complete);

}  // namespace bridge::ci::github
