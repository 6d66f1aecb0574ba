#pragma once

#include <variant>

namespace bridge {

/// One visitor for `std::visit`, made of a lambda for each alternative.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <typename... Wanted, typename Variant>
bool holds_one_of(const Variant& variant) {
  return (std::holds_alternative<Wanted>(variant) || ...);
}

}  // namespace bridge
