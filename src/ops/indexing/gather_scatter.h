#pragma once

#include "ops/elementwise/binary.h"

/// Gather and scatter operators. A negative index counts from the end, and an out-of-range index is an error.
namespace intarsia::ops {

/// (x, indices): y[i...] = x[i...], with the coordinate on `axis` replaced by indices[i...]. y has `indices`' shape.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  int64_t axis = 0;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const GatherElements&) const = default;
};

/// (x, indices, updates): a copy of x with `updates` written, in row-major order, where GatherElements would read.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";
  int64_t axis = 0;
  std::optional<BinaryKind> reduction;  ///< Combines an update with the existing element; if empty, overwrites it.

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const ScatterElements&) const = default;
};

/// (x, indices): for each index tuple along the last axis of `indices`, the slice of x that it addresses. x and
/// `indices` share their first `batch_dims` axes.
struct GatherND {
  static constexpr std::string_view name = "GatherND";
  int64_t batch_dims = 0;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const GatherND&) const = default;
};

/// (x, indices, updates): a copy of x with slices of `updates` written, in row-major order, where GatherND would read.
struct ScatterND {
  static constexpr std::string_view name = "ScatterND";
  std::optional<BinaryKind> reduction;  ///< Combines an update with the existing element; if empty, overwrites it.

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const ScatterND&) const = default;
};

}  // namespace intarsia::ops
