#include "ops/generator/random.h"

#include <bit>
#include <cmath>
#include <random>

#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

// An integer seed reproduces the uniform stream of NumPy's RandomState, which the ONNX reference implementation uses.
uint32_t to_engine_seed(double seed) {
  const bool is_uint32 = seed >= 0 && seed < 0x1p32 && seed == std::floor(seed);
  return is_uint32 ? static_cast<uint32_t>(seed) : std::bit_cast<uint64_t>(seed) >> 29;
}

uint64_t draw_53_bits(std::mt19937& engine) {
  const uint64_t high = engine() >> 5;
  return high << 26 | engine() >> 6;
}

}  // namespace

Types Random::infer(const Inputs& inputs) const {
  INTARSIA_REQUIRE(is_floating(dtype), "dtype must be floating-point, got {}", name_of(dtype));
  auto shape = get_shape_operand(inputs, 0);
  return {shape ? TensorType{dtype, std::move(*shape)} : TensorType::unranked(dtype)};
}

Types Random::infer_unranked(const Inputs& inputs) const { return infer(inputs); }

void Random::evaluate(const Inputs& /*inputs*/, Outputs outputs) const {
  std::mt19937 engine(seed ? to_engine_seed(*seed) : std::random_device()());
  std::normal_distribution<double> gaussian;
  // Use no more bits than the dtype's significand, so that the value never rounds up to 1.
  const int bits = dtype == DataType::float64   ? 53
                   : dtype == DataType::float32 ? 24
                   : dtype == DataType::float16 ? 11
                                                : 8;
  for (int64_t n = 0, count = outputs[0].size(); n < count; ++n) {
    const double sample =
        normal ? gaussian(engine) : std::ldexp(static_cast<double>(draw_53_bits(engine) >> (53 - bits)), -bits);
    outputs[0].set_double(n, offset + scale * sample);
  }
}

Attributes Random::attributes() const {
  Attributes attributes = {{"offset", offset}, {"scale", scale}};
  if (seed) attributes.push_back({"seed", *seed});
  return attributes;
}

}  // namespace intarsia::ops
