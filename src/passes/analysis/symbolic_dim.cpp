#include "passes/analysis/symbolic_dim.h"

#include <algorithm>

#include "base/checked_math.h"

namespace intarsia::passes {

Dim operator*(Dim a, const Dim& b) {
  a.factor = checked_mul(a.factor, b.factor);
  if (a.factor == 0) return {0};
  for (const Dim::Symbol symbol : b.symbols) a.symbols.insert(std::ranges::lower_bound(a.symbols, symbol), symbol);
  return a;
}

Dim multiply_dims(std::span<const Dim> dims) {
  Dim result;
  for (const Dim& dim : dims) result = std::move(result) * dim;
  return result;
}

std::optional<Dim> divide_exact(const Dim& a, const Dim& b) {
  if (b.factor <= 0 || a.factor % b.factor != 0 || !std::ranges::includes(a.symbols, b.symbols)) return std::nullopt;
  Dim result{a.factor / b.factor};
  std::ranges::set_difference(a.symbols, b.symbols, std::back_inserter(result.symbols));
  return result;
}

}  // namespace intarsia::passes
