#pragma once

#include <nlohmann/json.hpp>

namespace bridge {

/// The one JSON type of the program: each further one costs seconds in every file that uses it.
using Json = nlohmann::json;

/// Never throws: bytes that are not UTF-8 become U+FFFD.
inline std::string dump_json(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace bridge
