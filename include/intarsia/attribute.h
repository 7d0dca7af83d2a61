#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace intarsia {

/// A named parameter of an operator.
struct Attribute {
  using Value =
      std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, std::vector<std::string>>;

  /// In libstdc++ 16, this variant's copy constructor crashes if an allocation fails: it destroys an unset alternative.
  static Value copy(const Value& value) {
    return std::visit([](const auto& held) { return Value(held); }, value);
  }

  Attribute() = default;
  Attribute(std::string name, Value value) : name(std::move(name)), value(std::move(value)) {}
  Attribute(const Attribute& other) : name(other.name), value(copy(other.value)) {}
  Attribute(Attribute&&) noexcept = default;
  Attribute& operator=(const Attribute& other) { return *this = Attribute(other); }
  Attribute& operator=(Attribute&&) noexcept = default;
  ~Attribute() = default;

  bool operator==(const Attribute&) const = default;

  std::string name;
  Value value;
};

using Attributes = std::vector<Attribute>;

}  // namespace intarsia
