#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, axis): the cumulative sum or product along `axis`.
struct Cumulative {
  bool product = false;
  bool exclusive = false;  ///< Output i excludes input i.
  bool reverse = false;

  std::string_view name() const { return product ? "CumProd" : "CumSum"; }
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Cumulative&) const = default;
};

}  // namespace intarsia::ops
