#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/activation.h"
#include "backends/cpu/harness.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/quantization/quantize.h"
#include "ops/shape/concat.h"
#include "ops/shape/expand.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

using ops::Binary;
using ops::BinaryKind;
using ops::Unary;
using ops::UnaryKind;

constexpr double special_values[] = {0, -0.0, 1, -1, 0.5, -2.5, 3, 1e30, -1e30, INFINITY, -INFINITY, NAN};

Value* make_float_input(KernelCase& test, std::span<const double> values, Shape shape) {
  return test.input(Tensor::from_doubles({DataType::float32, std::move(shape)}, values));
}

/// `absolute_tolerance` is added to the relative bound, for functions with a root or a tail that tends to zero.
void expect_accurate(const Unary& function, double ulps, double absolute_tolerance = 1.2e-38) {
  std::vector<float> inputs(std::begin(special_values), std::end(special_values));
  for (int i = 0; i < 1500; ++i) {
    for (const double magnitude : {std::exp2(i * 0.04 - 40), i * 0.00731, i * 0.0713}) {
      inputs.insert(inputs.end(), {static_cast<float>(magnitude), static_cast<float>(-magnitude)});
    }
  }
  for (const kernels::Kernels* isa : kernels::get_supported_kernels()) {
    std::vector<float> results = inputs;
    cpu::Activation(function, *isa).apply_post_op(results.data(), 1, std::ssize(results), 0);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double expected = function(inputs[i]);
      if (results[i] == static_cast<float>(expected) || (std::isnan(expected) && std::isnan(results[i]))) continue;
      ASSERT_LE(std::abs(results[i] - expected), ulps * 0x1p-23 * std::abs(expected) + absolute_tolerance)
          << isa->isa << ": " << function.name() << '(' << inputs[i] << ") is " << results[i] << ", expected "
          << expected;
    }
  }
}

TEST(CpuElementwise, UnaryFunctionsMeetErrorBounds) {
  using enum UnaryKind;
  for (const UnaryKind kind : {abs, neg, sign, floor, ceil, round}) expect_accurate({kind}, 0);
  for (const UnaryKind kind : {reciprocal, sqrt, rsqrt, softsign, tan}) expect_accurate({kind}, 1);
  for (const UnaryKind kind : {exp, log, erf, tanh, sigmoid, softplus, mish}) expect_accurate({kind}, 3, 1e-36);
  for (const UnaryKind kind : {leaky_relu, thresholded_relu, elu, celu}) expect_accurate({kind, 0.75, 1.25}, 3);
  for (const UnaryKind kind : {sin, cos}) expect_accurate({kind}, 2, 1e-10);
  for (const UnaryKind kind : {silu, gelu, gelu_tanh}) expect_accurate({kind, 1}, 3, 5e-8);
  for (const UnaryKind kind : {hard_sigmoid, hard_swish}) expect_accurate({kind, 0.2, 0.5}, 2, 2e-7);
}

TEST(CpuElementwise, ActivationStaysInBounds) {
  for (const kernels::Kernels* isa : kernels::get_supported_kernels()) {
    std::vector<float> block(3 * 21, 1);
    cpu::Activation(Unary{UnaryKind::neg}, *isa).apply_post_op(block.data(), 2, 19, 21);
    for (size_t i = 0; i < block.size(); ++i) ASSERT_EQ(block[i], i / 21 < 2 && i % 21 < 19 ? -1 : 1);
  }
}

TEST(CpuElementwise, BinaryOpsMatchReferenceOnSpecialValues) {
  using enum BinaryKind;
  KernelCase test;
  const auto count = std::ssize(special_values);
  Value* a = make_float_input(test, special_values, {count, 1});
  Value* b = make_float_input(test, special_values, {count});
  std::vector<Value*> outputs = {test.add(Unary{UnaryKind::is_nan}, {b}), test.add(Unary::relu(), {b})};
  for (const BinaryKind kind : {add, sub, mul, div, min, max, prelu, equal, less, less_equal, greater, greater_equal}) {
    outputs.push_back(test.add(Binary{kind}, {a, b}));
  }
  for (const DataType to : {DataType::boolean, DataType::uint8, DataType::int32, DataType::int64}) {
    outputs.push_back(test.add(ops::Cast{to}, {b}));
  }
  test.check(outputs, 0);
}

TEST(CpuElementwise, PowAndAtan2MatchReference) {
  KernelCase test;
  Value* x = test.input({DataType::float32, {37}}, 0.1, 4);
  std::vector<Value*> outputs = {test.add(Binary{BinaryKind::atan2}, {test.input({37}), test.input({37})})};
  for (const double exponent : {2.0, 3.0, 0.5, -1.0, 0.3, -0.75, 2.5}) {
    const DataType dtype = exponent == 3 ? DataType::int64 : DataType::float32;
    outputs.push_back(test.add(Binary{BinaryKind::pow}, {x, test.constant(Tensor::make_scalar(dtype, exponent))}));
  }
  test.check(outputs);
}

TEST(CpuElementwise, IntegerAndBooleanOpsMatchReference) {
  using enum BinaryKind;
  for (const DataType dtype : {DataType::int32, DataType::int64}) {
    KernelCase test;
    Value* a = test.input({dtype, {3, 47}}, -2e9, 2e9);
    Value* b = test.input({dtype, {47}}, -3, 3);
    Value* seven = test.constant(Tensor::make_scalar(dtype, 7));
    Value* mask = test.add(Binary{greater}, {a, seven});
    Value* other = test.input({DataType::boolean, {3, 1}}, 0, 1);
    std::vector<Value*> outputs = {test.add(ops::Where{}, {mask, seven, b}),
                                   test.add(Unary{UnaryKind::logical_not}, {mask})};
    for (const BinaryKind kind : {add, sub, mul, min, max, equal, less, greater_equal}) {
      outputs.push_back(test.add(Binary{kind}, {b, a}));
    }
    for (const BinaryKind kind : {div, mod}) outputs.push_back(test.add(Binary{kind}, {a, seven}));
    for (const BinaryKind kind : {logical_and, logical_or, logical_xor, equal}) {
      outputs.push_back(test.add(Binary{kind}, {mask, other}));
    }
    for (const UnaryKind kind : {UnaryKind::abs, UnaryKind::neg, UnaryKind::clip}) {
      outputs.push_back(test.add(Unary{kind, -5, INFINITY}, {a}));
    }
    test.check(outputs, 0);
  }
}

TEST(CpuElementwise, CastMatchesReference) {
  using enum DataType;
  KernelCase test;
  std::vector<Value*> outputs;
  for (const DataType from : {float32, int8, uint8, int16, int32, int64, boolean}) {
    Value* x = test.input({from, {83}}, -300, 300);
    for (const DataType to : {float32, int8, uint8, int32, int64, boolean}) {
      outputs.push_back(test.add(ops::Cast{to}, {x}));
    }
  }
  outputs.push_back(test.add(ops::Cast{int32}, {test.input({float32, {83}}, -1e10, 1e10)}));
  test.check(outputs, 0);
}

TEST(CpuElementwise, FusesIntoOneStepForAnyStrides) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    KernelCase test(seed);
    const int64_t channels = test.random_choice({1, 3, 8, 21, 70, 1100});
    const Shape shape = {test.random_int(1, 2), test.random_int(1, 5), channels > 100 ? 2 : test.random_int(1, 40),
                         channels};
    const auto make_operand = [&] {
      Shape operand_shape = shape;
      for (int64_t& dim : operand_shape) dim = test.random_int(0, 1) == 0 ? 1 : dim;
      if (test.random_int(0, 1) == 0) return test.input(operand_shape);
      std::swap(operand_shape[1], operand_shape[2]);
      return test.add(ops::Transpose{{0, 2, 1, 3}}, {test.input(operand_shape)});
    };
    const std::vector<Value*> operands = {make_operand(), make_operand(), make_operand(), make_operand()};
    Value* expanded = test.add(ops::Expand{}, {make_operand(), test.index_constant(shape)});
    Value* wide = test.input({shape[0], shape[1], shape[2], channels + 2});
    Value* x =
        test.add(ops::Slice{}, {wide, test.index_constant({1}), test.index_constant({-1}), test.index_constant({3})});

    Value* intermediate = test.add(Binary{BinaryKind::mul}, {x, operands[0]});
    Value* gate = test.add(Unary{UnaryKind::sigmoid}, {expanded});
    Value* mask = test.add(Binary{BinaryKind::less}, {x, operands[1]});
    Value* y = test.add(ops::Where{}, {mask, operands[2], intermediate});
    y = test.add(Binary{BinaryKind::add}, {test.add(Binary{BinaryKind::sub}, {operands[3], y}), gate});
    test.check({test.add(ops::Concat{3}, {y, intermediate})});
    EXPECT_EQ(test.kernels(), std::vector<std::string>{"elementwise"});
  }
}

TEST(CpuElementwise, HandlesLongSequencesAndLargeTensors) {
  KernelCase test;
  Value* x = test.add(ops::Transpose{{1, 0}}, {test.input({151, 131})});
  for (int i = 0; i < 30; ++i) x = test.add(Binary{BinaryKind::add}, {x, test.constant(Shape{})});
  test.check({x, test.add(Unary{UnaryKind::gelu}, {test.input({70001})})});
}

TEST(CpuElementwise, QuantizedAddIsFusedAndBitExact) {
  for (const DataType dtype : {DataType::int8, DataType::uint8, DataType::int16, DataType::uint16}) {
    KernelCase test;
    const auto make_dequantized_input = [&](float scale, Shape shape) {
      const ops::QuantizedType input_type = ops::QuantizedType::per_tensor(dtype, scale, 5);
      Value* quantized = test.input({dtype, std::move(shape), input_type.quantization}, input_type.min_value(),
                                    input_type.max_value());
      return test.add(ops::Dequantize{}, {quantized});
    };
    // Multiples of 0.5 LSB produce rounding ties.
    Value* sum = test.add(Binary{BinaryKind::add},
                          {make_dequantized_input(0.25F, {7, 59}), make_dequantized_input(0.5F, {7, 59})});
    const ops::Quantize quantize{ops::QuantizedType::per_tensor(dtype, 0.5F, 3)};
    test.check(
        {test.add(quantize, {sum}), test.add(ops::Quantize{ops::QuantizedType::per_tensor(dtype, 0.7F, 0)}, {sum}),
         test.add(quantize, {make_float_input(test, special_values, {std::ssize(special_values)})})},
        0);
    EXPECT_EQ(test.kernels().size(), 2U);
  }
}

TEST(CpuElementwise, QuantizedAddHandlesClipAndBroadcast) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    KernelCase test(seed);
    const DataType dtype = seed % 2 == 0 ? DataType::int8 : DataType::uint8;
    const auto input_type = ops::QuantizedType::per_tensor(dtype, 0.031F, 17);
    const auto make_quantized_input = [&](Shape shape) {
      return test.input({dtype, std::move(shape), input_type.quantization}, input_type.min_value(),
                        input_type.max_value());
    };
    Value* other = test.add(ops::Expand{},
                            {make_quantized_input(seed % 3 == 0 ? Shape{} : Shape{45}), test.index_constant({9, 45})});
    Value* sum = test.add(
        Binary{}, {test.add(ops::Dequantize{}, {make_quantized_input({9, 45})}), test.add(ops::Dequantize{}, {other})});
    if (seed % 4 < 2) sum = test.add(Unary{UnaryKind::clip, 0.4, seed < 6 ? 3 : INFINITY}, {sum});
    test.check({test.add(ops::Quantize{ops::QuantizedType::per_tensor(dtype, 0.062F, 9)}, {sum})}, 0);
  }
}

TEST(CpuElementwise, LookupMatchesReference) {
  KernelCase test;
  std::vector<Value*> outputs;
  for (const DataType entry : {DataType::uint8, DataType::int16, DataType::float32}) {
    outputs.push_back(test.add(
        ops::Lookup{}, {test.input({DataType::int8, {5, 3, 141}}, -128, 127), test.constant({entry, {256}}, 0, 255)}));
  }
  outputs.push_back(test.add(ops::Lookup{}, {test.input({DataType::int16, {77}}, -32768, 32767),
                                             test.constant({DataType::int16, {65536}}, -9999, 9999)}));
  test.check(outputs, 0);
}

}  // namespace
}  // namespace intarsia::testing
