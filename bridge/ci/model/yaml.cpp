#include "bridge/ci/model/yaml.hpp"

#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace bridge::ci {

class YamlReader {
public:
  YamlReader(const std::string& text, const std::string& name)
      : text_(text), file_(std::make_shared<const std::string>(name)) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text.data()), text.size());
  }
  YamlReader(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Yaml document() {
    next();
    if (next() == YAML_STREAM_END_EVENT) throw Error(*file_ + ":1: the file is empty");
    next();
    Yaml root = value(0);
    for (next(); next() != YAML_STREAM_END_EVENT; next()) {
      next();
      if (const Yaml more = value(0)) throw more.error("a second YAML document begins", "keep one to a file");
    }
    return root;
  }

private:
  static constexpr std::size_t largest = 4 << 20;
  static constexpr std::size_t deepest = 64;
  /// What each value adds to the size limit, on top of its text.
  static constexpr std::size_t node_size = 16;

  static std::string text_of(const yaml_char_t* text) {
    return text == nullptr ? "" : reinterpret_cast<const char*>(text);
  }

  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    std::size_t line = parser_.problem_mark.line;
    if (parser_.error == YAML_READER_ERROR)
      line = std::ranges::count(text_.substr(0, parser_.problem_offset), '\n');
    std::string problem = parser_.problem == nullptr ? "it cannot be read" : parser_.problem;
    if (parser_.context != nullptr)
      problem += fmt::format(" {} from line {}", parser_.context, parser_.context_mark.line + 1);
    throw Error(fmt::format("{}:{}: bad YAML: {}", *file_, line + 1, problem),
                "indent with spaces, and quote a text that holds ': ' or begins with a sign such as ! or *");
  }

  Yaml value(std::size_t depth) {
    const Yaml here({}, file_, event_.start_mark.line + 1);
    if (event_.type == YAML_ALIAS_EVENT) {
      const auto found = anchors_.find(text_of(event_.data.alias.anchor));
      if (found == anchors_.end())
        throw here.error("*" + text_of(event_.data.alias.anchor) + " has no anchor above it");
      return found->second;
    }
    // In all three kinds of libyaml event that can have an anchor, it is the first field.
    const std::string anchor = text_of(event_.data.scalar.anchor);
    Yaml::Node node;
    if (depth < deepest) node = event_.type == YAML_SCALAR_EVENT ? scalar(here) : collection(depth);
    if (depth + node.depth > deepest) throw here.error("values are nested more than 64 deep");
    if (node.size > largest)
      throw here.error("with its aliases written out, this is larger than 4 MiB", "use fewer nested aliases");
    node.has_anchor |= !anchor.empty();
    Yaml made(std::move(node), file_, here.line_);
    if (!anchor.empty()) anchors_.insert_or_assign(anchor, made);
    return made;
  }

  Yaml::Node scalar(const Yaml& here) const {
    const auto& data = event_.data.scalar;
    Yaml::Node node{.style = Yaml::Style::quoted,
                    .text = {reinterpret_cast<const char*>(data.value), data.length},
                    .size = node_size + data.length};
    const std::string tag = text_of(data.tag);
    if (tag.starts_with('!')) throw here.error("YAML reads " + tag + " as a tag", "put the value in quotes");
    if (node.text.find('\0') != std::string::npos) throw here.error("a text holds a NUL byte");
    if (data.style == YAML_PLAIN_SCALAR_STYLE && !tag.ends_with(":str")) node.style = Yaml::Style::plain;
    if (data.style == YAML_LITERAL_SCALAR_STYLE) node.style = Yaml::Style::literal;
    return node;
  }

  Yaml::Node collection(std::size_t depth) {
    const bool is_map = event_.type == YAML_MAPPING_START_EVENT;
    Yaml::Node node{.shape = is_map ? Yaml::Shape::map : Yaml::Shape::list, .size = node_size};
    while (next() != (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT)) {
      node.items.push_back(value(depth + 1));
      node.size += node.items.back().node_->size;
      node.has_anchor |= node.items.back().has_anchor();
      node.depth = std::max(node.depth, node.items.back().node_->depth + 1);
    }
    if (is_map && node.size <= largest) node.entries = pair_up(std::exchange(node.items, {}));
    return node;
  }

  static Yaml::Entries pair_up(const std::vector<Yaml>& items) {
    Yaml::Entries entries;
    std::vector<Yaml> merged;
    std::set<std::string> seen;
    for (std::size_t i = 0; i < items.size(); i += 2) {
      const Yaml& key = items[i];
      if (key.is_map() || key.is_list())
        throw key.error("a key must be a text", "quote a value that begins with {");
      Yaml value = items[i + 1];
      value.line_ = key.line_;
      if (key.node_->text == "<<") {
        std::ranges::copy(value.one_or_many(), std::back_inserter(merged));
      } else if (seen.insert(key.node_->text).second) {
        entries.emplace_back(key.node_->text, value);
      } else {
        throw key.error("'" + key.node_->text + "' is given twice", "keep one of them");
      }
    }
    Yaml::Entries all;
    for (const auto& map : merged) {
      for (const auto& entry : map.entries()) {
        if (seen.insert(entry.first).second) all.push_back(entry);
      }
    }
    all.insert(all.end(), entries.begin(), entries.end());
    return all;
  }

  const std::string& text_;
  std::shared_ptr<const std::string> file_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, Yaml> anchors_;
};

Yaml Yaml::load(const fs::path& file, const std::string& name) {
  return parse(read_text(file, 1 << 20), name);
}

Yaml Yaml::parse(const std::string& text, const std::string& name) {
  return YamlReader(text, name).document();
}

Yaml::operator bool() const {
  return node_->shape != Shape::scalar || node_->style != Style::plain ||
         !contains_item({"", "~", "null", "Null", "NULL"}, node_->text);
}

void Yaml::expect(Shape shape, const std::string& what) const {
  if (node_->shape == shape || !*this) return;
  throw error("expected " + what + " here, not " +
                  (is_map()    ? "a map"
                   : is_list() ? "a list"
                               : "a text"),
              "check the indentation and the dashes");
}

std::string Yaml::text() const {
  expect(Shape::scalar, "a text");
  return *this ? node_->text : "";
}

const std::vector<Yaml>& Yaml::list() const {
  expect(Shape::list, "a list");
  return node_->items;
}

const Yaml::Entries& Yaml::entries() const {
  expect(Shape::map, "a map");
  return node_->entries;
}

std::vector<Yaml> Yaml::one_or_many() const {
  return is_list() || !*this ? list() : std::vector{*this};
}

Strings Yaml::texts() const {
  Strings all;
  for (const auto& item : one_or_many()) all.push_back(item.text());
  return all;
}

Expr Yaml::scalar() const {
  if (!*this) return {};
  const std::string word = text();
  if (node_->style != Style::plain) return Expr::text(word);
  if (contains_item({"true", "True", "TRUE"}, word)) return Expr::boolean(true);
  if (contains_item({"false", "False", "FALSE"}, word)) return Expr::boolean(false);
  const double number = parse_number(word);
  return std::isfinite(number) ? Expr::number(number) : Expr::text(word);
}

bool Yaml::has(std::string_view key) const {
  return std::ranges::any_of(node_->entries, [&](const auto& entry) { return entry.first == key; });
}

bool Yaml::mentions(std::string_view part) const {
  return contains(node_->text, part) ||
         std::ranges::any_of(node_->items, [&](const Yaml& item) { return item.mentions(part); }) ||
         std::ranges::any_of(node_->entries, [&](const auto& entry) { return entry.second.mentions(part); });
}

Yaml Yaml::operator[](std::string_view key) const {
  for (const auto& [name, value] : entries()) {
    if (name == key) return value;
  }
  // The node is static, so that a loop can safely run over the entries of a temporary null.
  static const auto nothing = std::make_shared<const Node>();
  Yaml missing = *this;
  missing.node_ = nothing;
  return missing;
}

void Yaml::allow_keys(std::string_view known) const {
  const Strings keys = split(known, ' ');
  for (const auto& entry : entries()) {
    if (!contains_item(keys, entry.first)) refuse_key(entry.first, known);
  }
}

void Yaml::refuse_key(const std::string& key, std::string_view known) const {
  const auto close = nearest(key, split(known, ' '));
  throw(*this)[key].error(
      "unknown key '" + key + "'",
      close ? "did you mean '" + *close + "'?" : "the keys here are " + replace_all(known, " ", ", "));
}

std::string Yaml::where() const {
  return fmt::format("{}:{}", *file_, line_);
}

std::string Yaml::where(std::size_t offset) const {
  if (node_->style != Style::literal) return where();
  return fmt::format("{}:{}", *file_, line_ + 1 + std::ranges::count(node_->text.substr(0, offset), '\n'));
}

Error Yaml::error(const std::string& problem, const std::string& hint) const {
  return Error(where() + ": " + problem, hint);
}

}  // namespace bridge::ci
