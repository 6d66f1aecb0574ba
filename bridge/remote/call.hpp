#pragma once

#include "support/text.hpp"

namespace bridge {

/// A call to a shell function that reads its arguments by name, with `take_arguments`.
class Call {
public:
  explicit Call(std::string function) : words_{std::move(function)} {}

  Call& with(std::string name, std::string value) {
    words_.push_back(std::move(name));
    words_.push_back(std::move(value));
    return *this;
  }
  Call& with(std::string name, std::int64_t value) { return with(std::move(name), std::to_string(value)); }
  /// The whole command. The function gets `items` as an array.
  Strings and_items(const Strings& items = {}) {
    words_.emplace_back("--");
    append(words_, items);
    return std::move(words_);
  }

private:
  Strings words_;
};

}  // namespace bridge
