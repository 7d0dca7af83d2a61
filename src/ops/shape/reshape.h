#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, shape). A dimension of -1 is inferred. 0 copies x's dimension at that axis, unless `allow_zero`.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  bool allow_zero = false;

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Reshape&) const = default;
};

/// x as a matrix whose rows are the axes before `axis`.
struct Flatten {
  static constexpr std::string_view name = "Flatten";
  int64_t axis = 1;

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Flatten&) const = default;
};

/// (x, axes?): removes `axes`, or by default all axes of size 1.
struct Squeeze {
  static constexpr std::string_view name = "Squeeze";

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Squeeze&) const = default;
};

/// (x, axes): inserts axes of size 1. `axes` refers to the output.
struct Unsqueeze {
  static constexpr std::string_view name = "Unsqueeze";

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Unsqueeze&) const = default;
};

}  // namespace intarsia::ops
