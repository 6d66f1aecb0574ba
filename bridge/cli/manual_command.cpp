#include <algorithm>

#include "bridge/cli/help.hpp"
#include "bridge/cli/site_flags.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "templates/templates.hpp"

namespace bridge::cli {
namespace {

using TextEscape = std::string (*)(const std::string&);

std::string for_roff(const std::string& text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "\n", "\n\\&");
}

std::string for_markdown(const std::string& text) {
  return replace_all(replace_all(replace_all(text, "|", "\\|"), "*", "\\*"), "<", "&lt;");
}

Json flags_for_manual(const Flags& flags, TextEscape escape) {
  Json list = Json::array();
  for (const auto& flag : flags) {
    Json& item = list.emplace_back();
    item["synopsis"] = escape(flag_synopsis(flag));
    item["help"] = escape(flag.help);
  }
  return list;
}

/// The site's flags are listed once, not under each command.
Json command_for_manual(Command command, TextEscape escape) {
  const Flags shared = site_flags();
  const auto is_among = [](const Flags& flags) {
    return [&flags](const Flag& flag) { return std::ranges::count(flags, flag.name, &Flag::name) > 0; };
  };
  const bool names_site = std::ranges::all_of(shared, is_among(command.flags));
  if (names_site) std::erase_if(command.flags, is_among(shared));
  Json json;
  json["name"] = escape(command.name);
  json["usage"] = escape == for_roff ? escape(usage_line(command)) : usage_line(command);
  json["summary"] = escape(command.summary);
  json["details"] = Json::array();
  for (const auto& paragraph : split_lines(command.details)) {
    if (!paragraph.empty()) json["details"].push_back(escape(paragraph));
  }
  json["has_flags"] = !command.flags.empty();
  json["flags"] = flags_for_manual(command.flags, escape);
  json["names_site"] = names_site;
  return json;
}

int print_manual(const Arguments& arguments) {
  const std::string format = arguments.value("format").value_or("man");
  const TextEscape escape = format == "man" ? for_roff : for_markdown;
  Json values;
  values["version"] = version();
  values["site_flags"] = flags_for_manual(site_flags(), escape);
  values["common_flags"] = flags_for_manual(common_flags(), escape);
  for (auto& command : runnable_commands())
    values["commands"].push_back(command_for_manual(std::move(command), escape));
  log::print(render_template("manual/" + format + ".mustache", values, Escape::line));
  return 0;
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .section = Section::setup,
          .summary = "Print the reference of all commands",
          .flags = {{"format", "man|markdown", "Default: man, for 'slurm-bridge manual | man -l -'"}},
          .run = print_manual};
}

}  // namespace bridge::cli
