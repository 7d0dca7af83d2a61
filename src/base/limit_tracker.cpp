#include "base/limit_tracker.h"

#include "base/checked_math.h"
#include "base/error.h"

namespace intarsia {
namespace {

[[noreturn]] void fail_limit_exceeded(std::string_view description, std::string_view name, size_t limit) {
  fail(ErrorCode::resource_exhausted, "{}, which exceeds the limit \"{}\" of {}", description, name, limit);
}

}  // namespace

void check_nesting_limit(const Limits& limits, size_t depth) {
  if (depth > limits.nesting)
    fail_limit_exceeded(std::format("the nesting depth of functions and subgraphs is {}", depth), "nesting",
                        limits.nesting);
}

void check_memory_limit(const Limits& limits, std::string_view subject, size_t bytes) {
  if (bytes > limits.memory)
    fail_limit_exceeded(std::format("{} would take {} bytes", subject, bytes), "memory", limits.memory);
}

void check_tensor_limits(const Limits& limits, const TensorType& type) {
  if (type.shape.size() > limits.rank)
    fail_limit_exceeded(std::format("{} has rank {}", to_string(type), type.shape.size()), "rank", limits.rank);
  const size_t bytes = type.is_static() ? checked_mul(checked_positive_product(type.shape), size_of(type.dtype)) : 0;
  if (bytes > limits.memory) check_memory_limit(limits, to_string(type), bytes);
}

void LimitTracker::add_node(size_t operand_count) {
  constexpr size_t operands_per_node = 32;
  node_count_ += 1 + operand_count / operands_per_node;
  if (node_count_ > limits_.nodes)
    fail_limit_exceeded(std::format("the model's node count reaches {}", node_count_), "nodes", limits_.nodes);
}

void LimitTracker::add_constant(const TensorType& type) {
  constant_bytes_ = checked_add(constant_bytes_, type.byte_size());
  check_memory_limit(limits_, "the model's constants", constant_bytes_);
  check_tensor_limits(limits_, type);
}

void LimitTracker::add_generated(const TensorType& type) {
  generated_bytes_ = checked_add(generated_bytes_, type.byte_size());
  if (generated_bytes_ > limits_.generated) {
    fail_limit_exceeded(std::format("materializing {} would bring the generated constants to {} bytes", to_string(type),
                                    generated_bytes_),
                        "generated", limits_.generated);
  }
  check_memory_limit(limits_, "the model's constants", checked_add(constant_bytes_, type.byte_size()));
  check_tensor_limits(limits_, type);
}

void LimitTracker::add_packed(const TensorType& type) {
  packed_bytes_ = checked_add(packed_bytes_, type.byte_size());
  check_memory_limit(limits_, "the packed weights of all nodes", packed_bytes_);
}

bool LimitTracker::try_add_constants(size_t bytes) {
  if (bytes > limits_.memory - constant_bytes_) return false;
  constant_bytes_ += bytes;
  return true;
}

}  // namespace intarsia
