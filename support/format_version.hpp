#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace bridge {

/// Refuses what a later release has stored. `what` names it in the message.
void check_format_version(std::int64_t version, int newest, const std::string& what);
/// The same for a document with a `format_version`. One without is damaged, and `repair` says what to do.
void check_document_version(const nlohmann::json& document, int newest, const std::string& what,
                            const std::string& repair);

}  // namespace bridge
