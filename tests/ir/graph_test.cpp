#include "ir/graph.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace intarsia {
namespace {

struct TimesTwo {
  static constexpr std::string_view name = "TimesTwo";

  Types infer(const Inputs& inputs) const {
    INTARSIA_REQUIRE(is_floating(inputs.dtype(0)), "expected a floating-point input");
    return {inputs.type(0)};
  }
  void evaluate(const Inputs& inputs, Outputs outputs) const {
    for (int64_t i = 0; i < inputs[0].size(); ++i) outputs[0].set_double(i, 2 * inputs[0].get_double(i));
  }
  bool operator==(const TimesTwo&) const = default;
};

TEST(Op, ComputesWithReferenceKernel) {
  const Op op = TimesTwo{};
  const TensorPtr x = Tensor::make_scalar(DataType::float16, 1.5);
  const Operand operand{&x->type(), x->ref().data()};
  EXPECT_EQ(op.compute(Inputs({&operand, 1}))[0]->ref().get_double(0), 3);
  EXPECT_NE(op.as<TimesTwo>(), nullptr);
  EXPECT_TRUE(op == Op(TimesTwo{}));
}

TEST(Graph, ReplaceUsesUpdatesUsersAndOutputs) {
  Graph graph;
  Value* x = graph.add_input("x", {DataType::float32, {free_dim}});
  Value* once = graph.add(TimesTwo{}, {x});
  Value* twice = graph.add(TimesTwo{}, {once});
  graph.add_output("y", once);
  EXPECT_EQ(once->get_single_user(), nullptr);

  graph.replace_uses(once, x);
  graph.erase(*once->producer);
  EXPECT_EQ(graph.outputs()[0].value, x);
  EXPECT_EQ(std::vector(x->users.begin(), x->users.end()), std::vector{twice->producer});
  EXPECT_EQ(graph.nodes().size(), 1U);
}

TEST(Graph, InvalidNodeIsNamedInErrorAndNotAdded) {
  Graph graph;
  Value* x = graph.add_input("x", {DataType::int32, {2}});
  try {
    graph.add(TimesTwo{}, {x}, "first");
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "TimesTwo \"first\": expected a floating-point input");
  }
  EXPECT_TRUE(graph.nodes().empty());
  EXPECT_FALSE(x->is_used());
}

}  // namespace
}  // namespace intarsia
