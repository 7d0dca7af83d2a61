#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdlib>

#include "backends/cpu/harness.h"
#include "kernels/dispatch.h"
#include "ops/elementwise/unary.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "ops/quantization/quantized.h"

namespace intarsia::testing {
namespace {

/// Runs operators in sequence, checks the kernels against each reference result, and hashes all the results.
class HashingRunner {
 public:
  TensorPtr make_random_tensor(TensorType type, int64_t low, int64_t high) {
    std::vector<int64_t> values(type.element_count());
    for (int64_t& value : values) value = low + static_cast<int64_t>(random_() % (high - low + 1));
    return Tensor::from_int64s(std::move(type), values);
  }

  TensorPtr apply(const Op& op, const TensorPtr& x, const TensorPtr& weights = nullptr) {
    KernelCase test;
    std::vector<Value*> inputs = {test.input(x)};
    std::vector<Operand> operands = {{&x->type(), x->ref().data()}};
    if (weights) operands.push_back(inputs.emplace_back(test.constant(weights))->operand());
    test.check({test.add(op, inputs)}, 0);
    TensorPtr y = op.compute(Inputs(operands))[0];
    for (const int64_t value : y->ref().to_int64s()) hash_ = (hash_ ^ static_cast<uint32_t>(value)) * 16777619;
    return y;
  }

  uint32_t hash() const { return hash_; }

 private:
  std::mt19937 random_;
  uint32_t hash_ = 2166136261;
};

uint32_t hash_small_network(DataType dtype) {
  const auto lowest = static_cast<int32_t>(ops::QuantizedType{dtype}.min_value());
  const auto make_type = [&](float scale, int32_t zero_point) {
    return ops::QuantizedType::per_tensor(dtype, scale, lowest + zero_point);
  };
  HashingRunner runner;
  const auto make_weights = [&](Shape shape) {
    const auto quantization = make_type(0.01F, dtype == DataType::int8 ? 128 : 121).quantization;
    return runner.make_random_tensor({dtype, std::move(shape), quantization}, lowest, lowest + 255);
  };
  const ops::Window padded{.pads_begin = {1, 1}, .pads_end = {1, 1}};
  TensorPtr x = runner.make_random_tensor({DataType::float32, {1, 9, 11, 19}}, -60, 60);
  x = runner.apply(ops::Quantize{make_type(0.4F, 117)}, x);
  x = runner.apply(ops::Quantized{ops::Conv{.window = padded}, make_type(7.3F, 140)}, x, make_weights({70, 19, 3, 3}));
  x = runner.apply(ops::Quantized{ops::Conv{.window = padded, .groups = 70}, make_type(11, 100)}, x,
                   make_weights({70, 1, 3, 3}));
  x = runner.apply(ops::Quantized{ops::Pool{ops::PoolKind::average, {3, 2}}, make_type(6, 128)}, x);
  x = runner.apply(ops::Quantized{ops::MatMul{}, make_type(45, 128)}, x, make_weights({70, 21}));
  return runner.hash();
}

// The harness compares kernels with the reference kernels of the same build. This test checks that every architecture
// is bit-exact with hashes recorded on x86-64.
TEST(Portability, IntegerResultsAreBitExactAcrossCpus) {
  EXPECT_EQ(hash_small_network(DataType::int8), 977926754U);
  EXPECT_EQ(hash_small_network(DataType::uint8), 3351000709U);
}

// x86 and Arm differ in the result of max(x, NaN).
TEST(Portability, ClipPropagatesNanAndIgnoresNanBounds) {
  KernelCase test;
  Value* x =
      test.input(Tensor::from_doubles({DataType::float32, {5, 1}}, std::vector<double>{-3, 0.5, NAN, 3, INFINITY}));
  Value* one = test.constant({DataType::float32, {1, 1}}, 1, 1);
  std::vector<Value*> outputs;
  for (const auto [low, high] : {std::array{-1.0F, 1.0F}, {NAN, 1}, {-1, NAN}}) {
    const ops::Unary clip{ops::UnaryKind::clip, low, high};
    outputs.push_back(test.add(clip, {x}));
    outputs.push_back(test.add(ops::MatMul{.activation = clip}, {x, one}));
  }
  test.check(outputs, 0);
}

// Without this check, a run on an emulated CPU could pass without executing the kernels under test.
TEST(Portability, SelectsExpectedInstructionSet) {
  const char* expected = std::getenv("INTARSIA_TEST_ISA");
  if (!expected) GTEST_SKIP() << "INTARSIA_TEST_ISA is not set";
  EXPECT_STREQ(kernels::get_supported_kernels().back()->isa, expected);
}

}  // namespace
}  // namespace intarsia::testing
