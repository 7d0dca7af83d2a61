#pragma once

#include "intarsia/limits.h"
#include "intarsia/types.h"

/// Enforces a model's Limits. Exceeding one throws ErrorCode::resource_exhausted with the limit's name.
namespace intarsia {

void check_nesting_limit(const Limits& limits, size_t depth);
/// `subject` names what needs the `bytes` in the error message.
void check_memory_limit(const Limits& limits, std::string_view subject, size_t bytes);
/// Checks the rank and, if the shape is static, the byte size. A dimension of 0 counts as 1.
void check_tensor_limits(const Limits& limits, const TensorType& type);

/// Tracks the resources that one model load has used.
class LimitTracker {
 public:
  explicit LimitTracker(const Limits& limits) : limits_(limits) {}

  const Limits& limits() const { return limits_; }

  /// A node with many inputs and outputs counts as several nodes.
  void add_node(size_t operand_count);
  void add_constant(const TensorType& type);
  /// Call before materializing a constant that is not stored in the file, and call `add_constant` afterwards.
  void add_generated(const TensorType& type);
  /// For optional constants. Returns false, and adds nothing, if `bytes` would exceed the memory limit.
  bool try_add_constants(size_t bytes);
  /// A backend's packed copy of a constant. These are counted separately, since each user of a weight may make one.
  void add_packed(const TensorType& type);

 private:
  Limits limits_;
  size_t node_count_ = 0;
  size_t constant_bytes_ = 0;
  size_t generated_bytes_ = 0;
  size_t packed_bytes_ = 0;
};

}  // namespace intarsia
