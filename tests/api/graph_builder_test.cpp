#include <gtest/gtest.h>

#include "expect_error.h"
#include "intarsia/intarsia.h"

namespace intarsia {
namespace {

using Integers = std::vector<int64_t>;

TEST(GraphBuilder, InfersTypesIncrementally) {
  GraphBuilder graph;
  const auto x = graph.input("x", {DataType::float32, {free_dim, 3, 4}});
  const auto transposed = graph.add("Transpose", {x}, {{"perm", Integers{2, 0, 1}}});
  const auto split_outputs = graph.add("Split", {transposed}, {{"num_outputs", 2}}, 2);
  const auto bytes = graph.add("Cast", {split_outputs[1]}, {{"to", GraphBuilder::type_code(DataType::uint8)}});
  EXPECT_EQ(to_string(graph.type(bytes)), "uint8[2,?,3]");
}

TEST(GraphBuilder, ReportsInvalidCallsAndRemainsUsable) {
  GraphBuilder graph;
  GraphBuilder other;
  const auto x = graph.input("x", {DataType::float32, {2}});
  const auto foreign = other.input("x", {DataType::float32, {2}});
  const auto three = graph.constant<float>({3}, {1, 2, 3});
  EXPECT_ERROR(invalid_argument, "Add: shapes [2] and [3] do not broadcast", graph.add("Add", {x, three}));
  EXPECT_ERROR(invalid_argument, "Add: input 1 is missing", graph.add("Add", {x}));
  EXPECT_ERROR(invalid_argument, "Elu: unexpected attribute alfa", graph.add("Elu", {x}, {{"alfa", 2.0}}));
  EXPECT_ERROR(invalid_argument, "Neg: output_count=2 exceeds the operator's output count",
               graph.add("Neg", {x}, {}, 2));
  EXPECT_ERROR(invalid_argument, "If: graph attribute then_branch is missing", graph.add("If", {x}));
  EXPECT_ERROR(unsupported, "Plus: unknown operator; use add_custom for a plug-in's operator",
               graph.add("Plus", {x, x}));
  EXPECT_ERROR(invalid_argument, "a symbol is empty, or belongs to another GraphBuilder", graph.output("y", foreign));
  EXPECT_ERROR(invalid_argument, "the name \"x\" is already in use", graph.input("x", {DataType::int8}));
  EXPECT_ERROR(invalid_argument, "the symbol is not a state", graph.update_state(x, x));
  EXPECT_EQ(to_string(graph.type(graph.add("Neg", {x}))), "float32[2]");
}

TEST(GraphBuilder, BuildsRunnableModel) {
  GraphBuilder graph;
  const auto x = graph.input("x", {DataType::float32, {free_dim, 2}});
  const auto matmul = graph.add("MatMul", {x, graph.constant<float>({2, 1}, {0.5, -1})});
  const auto clipped = graph.add("Clip", {matmul, {}, graph.constant<float>({}, {3})});
  graph.output("y", graph.add("LeakyRelu", {clipped}, {{"alpha", 0.25}}));
  const Model model = Runtime().load(std::move(graph));

  const std::vector<float> rows = {10, 1, 0, 8};
  const auto input = ConstTensorHandle::borrow({2, 2}, std::span(rows));
  const Results results = model.run({{"x", input}});
  const auto y = results.at("y").values<float>();
  EXPECT_EQ(std::vector(y.begin(), y.end()), (std::vector<float>{3, -2}));
}

TEST(OnnxTensor, ReadsNameTypeAndData) {
  // dims: 2, data_type: INT8, name: "x", raw_data: 7, -1
  constexpr std::string_view message = "\x08\x02\x10\x03\x42\x01x\x4a\x02\x07\xff";
  const NamedTensor tensor = read_onnx_tensor(std::as_bytes(std::span(message)));
  EXPECT_EQ(tensor.name, "x");
  EXPECT_EQ(to_string(tensor.value.type()), "int8[2]");
  EXPECT_EQ(tensor.value.values<int8_t>()[1], -1);
  EXPECT_ERROR(invalid_argument, "malformed", read_onnx_tensor(std::as_bytes(std::span(message).first(10))));
}

}  // namespace
}  // namespace intarsia
