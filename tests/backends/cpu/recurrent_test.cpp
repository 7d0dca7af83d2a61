#include "ops/nn/recurrent.h"

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/harness.h"

namespace intarsia::testing {
namespace {

TEST(CpuRecurrent, MatchesReferenceForAllCellTypes) {
  using ops::Recurrent;
  for (uint32_t seed = 0; seed < 48; ++seed) {
    KernelCase test(seed);
    const Recurrent op{.cell = static_cast<ops::RecurrentCell>(seed % 3),
                       .reverse = test.random_int(0, 1) == 0,
                       .linear_before_reset = seed % 2 == 0,
                       .cell_clip = seed % 4 == 0 ? 0.4 : INFINITY};
    const int64_t steps = test.random_int(1, 6);
    const int64_t batch = test.random_choice({1, 2, 4, 11});
    const int64_t units = test.random_choice({1, 4, 16, 19, 53});
    const double gain = 1 / std::sqrt(static_cast<double>(units));
    const auto make_optional_input = [&](const Shape& shape) {
      return test.random_int(0, 2) == 0 ? nullptr : test.input(shape);
    };
    const std::vector<Value*> inputs = {
        test.input({steps, batch, op.gate_count() * units}),
        test.constant({DataType::float32, {op.gate_count() * units, units}}, -gain, gain),
        make_optional_input({batch, units}),
        op.cell == ops::RecurrentCell::lstm ? make_optional_input({batch, units}) : nullptr,
        op.cell == ops::RecurrentCell::gru && seed % 5 != 0 ? test.constant({units}) : nullptr,
        seed % 7 < 2 ? test.input({DataType::int32, {batch}}, 0, static_cast<double>(steps)) : nullptr};
    test.check(test.graph().add_node(op, inputs).outputs, 5e-6);
  }
}

}  // namespace
}  // namespace intarsia::testing
