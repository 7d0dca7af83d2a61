#pragma once

#include "runtime/compile/stage.h"

namespace intarsia::runtime {

struct SpecializedTensor {
  const TensorType* type = nullptr;  ///< Static.
  const std::byte* data = nullptr;   ///< Null unless the tensor is constant.
  TensorPtr value;
  const Value* source = nullptr;
  SlotId slot = no_slot;
  bool is_computed = false;  ///< Produced by a node of this stage.
  /// One past the index of the last consumer; SIZE_MAX if the tensor outlives the stage.
  size_t live_end = 0;
};

/// The nodes of one stage, specialized to static shapes, before lowering.
struct SpecializedGraph {
  std::vector<SpecializedTensor> tensors;  ///< Indexed by TensorId.
  std::vector<ShapedNode> nodes;
  std::vector<const AssignedNode*> assignments;  ///< Parallel to `nodes`.
  /// Outputs that must be copied to their slots because they alias an input, a constant or another output.
  std::vector<std::pair<TensorId, SlotId>> copies;
};

/// Specializes the graph from `stage.start` for the shapes and values in `stage.key`. Infers each node's types,
/// constant-folds small results, inlines the taken branch of each If, and stops at the first dependency on run-time
/// data. Sets the stage's `types`, `values`, `slot_count`, `call` and `next`. Checks each tensor against `limits`.
SpecializedGraph specialize_stage(Stage& stage, const Limits& limits);

}  // namespace intarsia::runtime
