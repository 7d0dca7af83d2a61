#include "ops/signal/dft.h"

#include <gtest/gtest.h>

#include "backends/cpu/harness.h"

namespace intarsia::testing {
namespace {

TEST(CpuDft, MatchesReferenceForAllRadixesAndDirections) {
  for (uint32_t seed = 0; seed < 48; ++seed) {
    KernelCase test(seed);
    const ops::Dft op{.inverse = seed % 2 == 0, .onesided = seed % 4 < 2};
    const int64_t length = test.random_choice({1, 2, 8, 15, 60, 64, 200});
    const Shape shape = {test.random_choice({1, 3, 18}), test.random_int(length / 2 + 1, length + 3),
                         test.random_choice({1, 1, 5}), test.random_int(1, 2)};
    test.check({test.add(op, {test.input(shape), test.index_constant({length}), test.index_constant({1})})});
  }
}

}  // namespace
}  // namespace intarsia::testing
