#pragma once

#include <optional>

#include "ir/graph.h"

namespace intarsia::passes {

/// A symbolic dimension: a constant factor times a product of symbols. Equal Dims have equal values in every run.
struct Dim {
  /// One dynamic dimension, identified by a value id and an axis.
  struct Symbol {
    uint32_t value = 0;
    uint32_t axis = 0;
    auto operator<=>(const Symbol&) const = default;
  };

  int64_t factor = 1;
  std::vector<Symbol> symbols;  ///< Sorted.

  bool is_static() const { return symbols.empty(); }
  bool is(int64_t number) const { return is_static() && factor == number; }
  bool operator==(const Dim&) const = default;
};

using Dims = std::vector<Dim>;

Dim operator*(Dim a, const Dim& b);
Dim multiply_dims(std::span<const Dim> dims);
/// Returns a / b if b divides a for all values of the symbols, else nullopt.
std::optional<Dim> divide_exact(const Dim& a, const Dim& b);

}  // namespace intarsia::passes
