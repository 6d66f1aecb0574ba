#include "bridge/ci/github/inputs.hpp"

#include <cmath>

namespace bridge::ci::github {
namespace {

Expr typed_input(const std::string& name, const Yaml& declaration, const Expr& value, const Yaml& caller) {
  if (!value.known()) return value;
  const std::string type = declaration["type"].text();
  const std::string text = value.to_text();
  const auto refuse = [&](const std::string& expected) {
    return caller.error("the input '" + name + "' must be " + expected + ", not " + value.source());
  };
  if (value.is_collection()) throw refuse("a single value");
  if (type == "boolean") {
    if (!contains_item({"true", "false", ""}, to_lower(text))) throw refuse("true or false");
    return Expr::boolean(to_lower(text) == "true");
  }
  if (type == "number") {
    if (std::isnan(value.to_number())) throw refuse("a number");
    return Expr::number(value.to_number());
  }
  const Strings options = declaration["options"].texts();
  if (type == "choice" && !text.empty() && !contains_item(options, text))
    throw refuse("one of " + join(options, ", "));
  return Expr::text(text);
}

}  // namespace

Expr bind_inputs(const Yaml& declared, const Expr::Members& given, const Reader& reader, const Yaml& caller,
                 bool must_be_complete) {
  const Expr values = Expr::object(given);
  Expr::Members inputs;
  Strings names;
  for (const auto& [name, declaration] : declared.entries()) {
    declaration.allow_keys("description required default type options deprecationMessage");
    if (!contains_item({"", "string", "boolean", "number", "choice", "environment"},
                       declaration["type"].text()))
      throw declaration["type"].error("unknown type", "choose string, boolean, number or choice");
    const auto value = values.find(name);
    if (!value && !declaration.has("default") && declaration["required"].scalar().truthy() &&
        must_be_complete)
      throw caller.error("the input '" + name + "' is required",
                         "give it under 'with', or with --input " + name + "=VALUE");
    inputs.emplace_back(
        name, typed_input(name, declaration, value.value_or(reader.settled(declaration["default"])), caller));
    names.push_back(name);
  }
  Expr bound = Expr::object(inputs);
  for (const auto& name : values.keys()) {
    if (!bound.find(name)) {
      throw caller.error("the workflow has no input '" + name + "'",
                         names.empty() ? "it declares none" : "it has " + join(names, ", "));
    }
  }
  return bound;
}

}  // namespace bridge::ci::github
