#pragma once

#include "passes/analysis/symbolic_dim.h"

namespace intarsia::passes {

/// The symbolic elements of a small integer tensor, such as a computed shape. An unknown element is nullopt.
using SymbolicValues = std::vector<std::optional<Dim>>;

/// Symbolic shape analysis: tracks which dynamic dimensions are equal, and the values of computed shapes. A returned
/// reference stays valid until the value's producer is updated.
class SymbolicShapes {
 public:
  /// Recomputes the results for a node's outputs. Call it in topological order to keep the recursion shallow.
  void update(const Node& node);

  /// Empty for an unranked value.
  const Dims& dims(const Value* value);
  /// Empty unless `value` is a scalar or a short vector, of integers or bools.
  const SymbolicValues& get_symbolic_values(const Value* value);

 private:
  struct SymbolicShapeInfo {
    std::optional<Dims> dims;
    std::optional<SymbolicValues> symbolic_values;
  };
  SymbolicShapeInfo& get_info(const Value* value);

  std::deque<SymbolicShapeInfo> info_;  // By value id.
};

/// Infers the dimensions of output 0, or of every output of a Split, from the inputs'. Unknown ones are nullopt.
std::vector<std::optional<Dim>> infer_dims(const Node& node, SymbolicShapes& shapes);
/// Infers the elements of a node's only output. Empty if none is known.
SymbolicValues infer_symbolic_values(const Node& node, SymbolicShapes& shapes);

}  // namespace intarsia::passes
