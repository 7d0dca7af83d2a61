#include <gtest/gtest.h>

#include "backends/cpu/harness.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

namespace intarsia::testing {
namespace {

TEST(CpuViews, ConsecutiveViewsLowerToOneCopy) {
  KernelCase test;
  Value* x = test.add(ops::Transpose{{2, 0, 1}}, {test.input({5, 6, 7})});
  x = test.add(ops::Slice{}, {x, test.index_constant({-1}), test.index_constant({0}), test.index_constant({0}),
                              test.index_constant({-2})});
  test.check({test.add(ops::Reshape{}, {x, test.index_constant({3, 5, 2, 3})})}, 0);
  EXPECT_EQ(test.kernels(), std::vector<std::string>{"copy"});
}

TEST(CpuViews, NestedConcatsCopyEachInputOnce) {
  KernelCase test;
  Value* inner = test.add(ops::Concat{1}, {test.input({3, 2, 5}), test.input({3, 0, 5}), test.input({3, 4, 5})});
  test.check({test.add(ops::Concat{-1}, {test.input({3, 6, 1}), inner})}, 0);
  EXPECT_EQ(test.kernels().size(), 3U);
  EXPECT_EQ(test.internal_bytes(), 0U);
}

}  // namespace
}  // namespace intarsia::testing
