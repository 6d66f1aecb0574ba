#pragma once

#include "bridge/results/index.hpp"
#include "transfer/file_servers/file_server.hpp"

namespace bridge::results {

/// An index of exactly these files. What `known` says of a file is kept. Any other file gets the commit that
/// its name holds, which git in `repository` describes if it can, and no time of measurement.
Index index_of_files(const ServerFiles& files, const Index& known, const fs::path& repository);

}  // namespace bridge::results
