#pragma once

#include <functional>

#include "ir/op.h"

namespace intarsia::ops {

/// An operator with no built-in definition. A plug-in may implement it; otherwise loading fails and reports its name.
struct Custom {
  std::string domain;
  std::string type;
  Attributes parameters;
  Types declared_outputs;  ///< As declared in the model file; unranked if undeclared.
  /// Type inference from the implementing plug-in. While it is empty, `declared_outputs` is used.
  std::function<Types(const Custom&, const Inputs&)> inference;

  std::string_view name() const { return type; }
  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& /*inputs*/) const { return declared_outputs; }
  Attributes attributes() const { return parameters; }
};

}  // namespace intarsia::ops
