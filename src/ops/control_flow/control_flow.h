#pragma once

#include "ir/graph.h"

namespace intarsia::ops {

/// Returns the most specific type that covers both `a` and `b`. Throws if their dtypes differ.
TensorType join_types(const TensorType& a, const TensorType& b);

/// (condition, arguments...): the outputs of the selected branch. Both branches receive all arguments as inputs. The
/// runtime inlines the selected branch into the program, so there is no reference kernel.
struct If {
  static constexpr std::string_view name = "If";
  std::shared_ptr<Graph> then_branch;
  std::shared_ptr<Graph> else_branch;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  std::vector<std::shared_ptr<Graph>> subgraphs() const { return {then_branch, else_branch}; }
};

/// (trip count?, condition?, carried..., arguments...) -> (carried..., scans...), as in ONNX. Executed by the runtime.
///
/// The body maps (iteration, condition, carried..., arguments...) to (condition, carried..., scans...). Scan outputs
/// are stacked along a new first axis. A loop-carried tensor may change shape if the body's input type allows it.
struct Loop {
  static constexpr std::string_view name = "Loop";
  std::shared_ptr<Graph> body;
  size_t carried_count = 0;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  std::vector<std::shared_ptr<Graph>> subgraphs() const { return {body}; }
};

}  // namespace intarsia::ops
