#include "ir/verifier.h"

#include <gtest/gtest.h>

#include "intarsia/error.h"
#include "ir/printer.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/softmax.h"

namespace intarsia {
namespace {

struct SmallGraph : ::testing::Test {
  SmallGraph() { graph.add_output("y", y); }

  Graph graph;
  Value* x = graph.add_input("x", {DataType::float32, {free_dim, 3}});
  Value* sum = graph.add(ops::Binary{}, {x, graph.add_constant(Tensor::make_scalar(DataType::float32, 0.5))});
  Value* y = graph.add(ops::Softmax{}, {sum});
};

TEST_F(SmallGraph, VerifiesAndPrints) {
  verify(graph);
  EXPECT_EQ(to_string(graph),
            "%0: float32[?,3] = input \"x\"\n"
            "%2: float32[?,3] = Add(%0, 0.5)\n"
            "%3: float32[?,3] = Softmax(%2) {axis=-1}\n"
            "output \"y\" = %3\n");
}

TEST_F(SmallGraph, RejectsUseBeforeDefinition) {
  graph.set_input(*sum->producer, 0, y);
  EXPECT_THROW(verify(graph), Error);
}

TEST_F(SmallGraph, RejectsTypeMismatch) {
  y->type.shape[1] = 4;
  EXPECT_THROW(verify(graph), Error);
}

TEST_F(SmallGraph, RejectsInconsistentUseList) {
  x->users = {};
  EXPECT_THROW(verify(graph), Error);
}

}  // namespace
}  // namespace intarsia
