#include "bridge/results/dashboard/dashboard.hpp"
#include "templates/embed.hpp"

BRIDGE_EMBED(bridge_chart_library, CHART_JS)

std::string_view bridge::results::chart_library() {
  return bridge_chart_library;
}
