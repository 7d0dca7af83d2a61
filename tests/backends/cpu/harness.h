#pragma once

#include <random>

#include "ir/graph.h"

namespace intarsia::testing {

/// A graph with seeded random inputs and weights, for comparing the cpu backend with the reference kernels.
class KernelCase {
 public:
  explicit KernelCase(uint32_t seed = 1) : random_(seed) {}

  /// Uniform in [low, high]; integers are rounded.
  Value* input(TensorType type, double low = -1, double high = 1);
  Value* input(Shape shape) { return input({DataType::float32, std::move(shape)}); }
  Value* input(TensorPtr value);
  Value* constant(TensorType type, double low = -1, double high = 1);
  Value* constant(Shape shape) { return constant({DataType::float32, std::move(shape)}); }
  Value* constant(TensorPtr value) { return graph_.add_constant(std::move(value)); }
  Value* index_constant(const std::vector<int64_t>& values) { return constant(Tensor::make_index_vector(values)); }
  Value* add(Op op, std::vector<Value*> inputs) { return graph_.add(std::move(op), std::move(inputs)); }
  void set_precision(std::string precision) { precision_ = std::move(precision); }
  Graph& graph() { return graph_; }

  /// Returns a random integer in [low, high], or a random element of `choices`.
  int64_t random_int(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  int64_t random_choice(std::initializer_list<int64_t> choices) { return choices.begin()[random_() % choices.size()]; }

  /// Runs on every supported instruction set: on one thread with a guard page right after each buffer, and on three
  /// threads with one right before. The two runs must be bit-exact. Floats must match the reference within `tolerance`,
  /// relative to the output's maximum magnitude, with NaN and infinity at the same indices; integers must be equal. No
  /// step may fall back to a reference kernel.
  void check(const std::vector<Value*>& outputs, double tolerance = 2e-6);

  /// The kernel names and internal buffer bytes of the last `check`, on one thread and the best instruction set.
  const std::vector<std::string>& kernels() const { return kernels_; }
  size_t internal_bytes() const { return internal_bytes_; }

 private:
  TensorPtr make_random_tensor(TensorType type, double low, double high);

  std::mt19937 random_;
  Graph graph_;
  std::string precision_ = "fp32";
  std::vector<TensorPtr> inputs_;
  std::vector<std::string> kernels_;
  size_t internal_bytes_ = 0;
};

}  // namespace intarsia::testing
