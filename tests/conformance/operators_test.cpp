#include <cmath>
#include <deque>
#include <thread>

#include "conformance.h"
#include "intarsia/graph_builder.h"

namespace intarsia::conformance {
namespace {

using Symbol = GraphBuilder::Symbol;
using Symbols = std::vector<Symbol>;
using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;

/// A small graph with float32 inputs named "0", "1", ..., and one output.
struct GraphCase {
  std::string name;
  std::vector<Shape> inputs;
  std::function<Symbol(GraphBuilder&, const Symbols&)> build;
};

void PrintTo(const GraphCase& graph, std::ostream* stream) { *stream << graph.name; }

TensorHandle make_random_tensor(const Shape& shape, int seed) {
  TensorHandle tensor = TensorHandle::owning({DataType::float32, shape});
  float phase = static_cast<float>(seed);
  for (float& value : tensor.values<float>()) value = std::sin(phase = std::fmod(phase * 1.7F + 2.3F, 97.0F));
  return tensor;
}

/// Creates a single-operator case. `weights` are the shapes of constant operands that follow `inputs`.
GraphCase make_op_case(std::string name, const std::string& op, std::vector<Shape> inputs,
                       std::vector<Shape> weights = {}, Attributes attributes = {}) {
  return {std::move(name), std::move(inputs),
          [op = op, weights = std::move(weights), attributes = std::move(attributes)](GraphBuilder& graph,
                                                                                      Symbols operands) {
            for (const Shape& shape : weights) {
              operands.push_back(graph.constant(make_random_tensor(shape, 50 + operands.size())));
            }
            return graph.add(op, operands, attributes);
          }};
}

std::vector<GraphCase> make_graph_cases() {
  const Shape image{2, 6, 9, 11};
  const Attribute pads{"pads", Ints{1, 0, 1, 2}};
  const Attribute strides{"strides", Ints{2, 1}};
  const Attribute window{"kernel_shape", Ints{3, 3}};
  std::vector<GraphCase> cases{
      make_op_case("Conv", "Conv", {image}, {{5, 6, 3, 3}, {5}}, {pads, strides}),
      make_op_case("PointwiseConv", "Conv", {image}, {{19, 6, 1, 1}}),
      make_op_case("DepthwiseConv", "Conv", {image}, {{6, 1, 3, 3}, {6}}, {pads, {"group", 6}}),
      make_op_case("GroupedDilatedConv", "Conv", {image}, {{4, 3, 3, 2}}, {{"group", 2}, {"dilations", Ints{2, 3}}}),
      make_op_case("ConvTranspose", "ConvTranspose", {image}, {{6, 3, 2, 3}}, {strides}),
      make_op_case("MaxPool", "MaxPool", {image}, {}, {window, pads, strides}),
      make_op_case("AveragePool", "AveragePool", {image}, {}, {window, pads, strides}),
      make_op_case("GlobalAveragePool", "GlobalAveragePool", {image}),
      make_op_case("MatMulConstantWeights", "MatMul", {{7, 33}}, {{33, 17}}),
      make_op_case("BatchedMatMul", "MatMul", {{3, 5, 9}, {3, 9, 7}}),
      make_op_case("Softmax", "Softmax", {{3, 37}}),
      make_op_case("LayerNormalization", "LayerNormalization", {{3, 37}}, {{37}, {37}}),
      make_op_case("ReduceMax", "ReduceMax", {image}),
      make_op_case("Transpose", "Transpose", {image}, {}, {{"perm", Ints{2, 0, 3, 1}}}),
      make_op_case("Concat", "Concat", {{2, 3, 5}, {2, 4, 5}}, {}, {{"axis", 1}}),
      {"Resize",
       {image},
       [](GraphBuilder& graph, const Symbols& x) {
         return graph.add("Resize", {x[0], {}, graph.constant<float>({4}, {1, 1, 2, 1.5})}, {{"mode", "linear"}});
       }},
      {"SkipConnections",
       {{5, 7}, {5, 7}},
       [](GraphBuilder& graph, const Symbols& x) {
         const Symbol sum = graph.add("Add", x);
         const Symbol doubled = graph.add("Add", {sum, sum});
         const Symbol branch = graph.add("Erf", {graph.add("Add", {doubled, x[0]})});
         return graph.add("Add", {graph.add("Add", {branch, doubled}), sum});
       }},
  };
  for (const std::string op : {"Relu", "Sigmoid", "Tanh", "Exp", "Gelu"}) {
    cases.push_back(make_op_case(op, op, {{3, 67}}));
  }
  for (const std::string op : {"Add", "Sub", "Mul", "Max"}) {
    cases.push_back(make_op_case(op, op, {{3, 67}, {3, 67}}));
    cases.push_back(make_op_case(op + "ScalarInputs", op, {{}, {}}));
    cases.push_back(make_op_case(op + "EmptyInputs", op, {{0, 3}, {0, 3}}));
    cases.push_back(make_op_case(op + "ConstantInput", op, {{1, 67}}, {{1, 67}}));
    cases.push_back(make_op_case(op + "Broadcast", op, {{3, 1, 5}, {4, 1}}));
  }
  return cases;
}

Model load_case(const Runtime& runtime, const GraphCase& graph_case, const std::string& backend,
                bool has_dynamic_batch) {
  GraphBuilder graph;
  Symbols inputs;
  for (Shape shape : graph_case.inputs) {
    if (has_dynamic_batch && !shape.empty()) shape[0] = free_dim;
    inputs.push_back(graph.input(std::to_string(inputs.size()), {DataType::float32, shape}));
  }
  graph.output("y", graph_case.build(graph, inputs));
  return runtime.load(std::move(graph), {.backends = {backend}});
}

/// Returns the cases in which at least one node is assigned to the plug-in.
std::vector<GraphCase> get_supported_cases() {
  const Runtime runtime = make_runtime();
  const std::string id = get_plugin_id(runtime);
  std::vector<GraphCase> cases = make_graph_cases();
  std::erase_if(cases, [&](const GraphCase& graph_case) {
    const std::vector<NodeDescription> nodes = load_case(runtime, graph_case, id, false).describe().nodes;
    return std::none_of(nodes.begin(), nodes.end(), [&](const NodeDescription& node) { return node.backend == id; });
  });
  return cases;
}

class PluginGraph : public testing::TestWithParam<GraphCase> {
 protected:
  Model load(const std::string& backend, bool has_dynamic_batch = false) const {
    return load_case(runtime, GetParam(), backend, has_dynamic_batch);
  }

  static std::vector<TensorHandle> make_inputs(int seed, std::optional<int64_t> batch = {}) {
    std::vector<TensorHandle> inputs;
    for (Shape shape : GetParam().inputs) {
      if (batch && !shape.empty()) shape[0] = *batch;
      inputs.push_back(make_random_tensor(shape, seed + inputs.size()));
    }
    return inputs;
  }

  static std::vector<InputBinding> make_bindings(const std::vector<TensorHandle>& inputs) {
    std::vector<InputBinding> bindings;
    bindings.reserve(inputs.size());
    for (const TensorHandle& input : inputs) bindings.emplace_back(bindings.size(), input);
    return bindings;
  }

  static TensorHandle run_model(const Model& model, const std::vector<TensorHandle>& inputs,
                                WorkingMemory* memory = {}) {
    return model.run(make_bindings(inputs), {}, {.memory = memory}).at("y");
  }

  static Floats read_values(const ConstTensorHandle& tensor) {
    return {tensor.values<float>().begin(), tensor.values<float>().end()};
  }

  /// Expects a relative L2 error of at most 1e-4.
  static void expect_close(const ConstTensorHandle& actual, const ConstTensorHandle& expected) {
    ASSERT_EQ(actual.shape(), expected.shape());
    const Floats actual_values = read_values(actual);
    const Floats expected_values = read_values(expected);
    double error = 0;
    double norm = 0;
    for (size_t index = 0; index < actual_values.size(); ++index) {
      error = std::hypot(error, actual_values[index] - expected_values[index]);
      norm = std::hypot(norm, expected_values[index]);
    }
    EXPECT_LE(error, 1e-4 * norm);
  }

  Runtime runtime = make_runtime();
};

TEST_P(PluginGraph, MatchesReferenceAndWritesOnlyOutput) {
  const Model model = load(get_plugin_id(runtime));
  const std::vector<TensorHandle> inputs = make_inputs(1);
  const TensorHandle expected = run_model(load("reference"), inputs);
  for (const size_t misalignment : {0, 4}) {
    std::deque<GuardedBuffer> buffers;
    const auto make_guarded_like = [&](const TensorHandle& like) {
      const std::span<std::byte> bytes = buffers.emplace_back(misalignment + like.byte_size()).bytes();
      return TensorHandle::borrow(like.type(), bytes.data() + misalignment, like.byte_size());
    };
    std::vector<TensorHandle> guarded_inputs;
    for (const TensorHandle& input : inputs) guarded_inputs.emplace_back(make_guarded_like(input)).copy_from(input);
    TensorHandle output = make_guarded_like(expected);
    model.run(make_bindings(guarded_inputs), {{"y", output}});
    expect_close(output, expected);
    for (size_t index = 0; index < inputs.size(); ++index) {
      EXPECT_EQ(read_values(guarded_inputs[index]), read_values(inputs[index]));
    }
    for (GuardedBuffer& buffer : buffers) EXPECT_TRUE(buffer.is_intact());
  }
}

TEST_P(PluginGraph, SupportsDynamicBatchSize) {
  const Model model = load(get_plugin_id(runtime), true);
  const Model reference = load("reference", true);
  for (const int64_t batch : {1, 4, 1}) {
    const std::vector<TensorHandle> inputs = make_inputs(1, batch);
    expect_close(run_model(model, inputs), run_model(reference, inputs));
  }
}

TEST_P(PluginGraph, ConcurrentWorkingMemoriesAreBitExact) {
  const Model model = load(get_plugin_id(runtime));
  runtime = make_runtime();  // The model must outlive the runtime that loaded it.
  std::jthread threads[4];
  for (int seed = 0; seed < 4; ++seed) {
    threads[seed] =
        std::jthread([&model, inputs = make_inputs(seed), serial = read_values(run_model(model, make_inputs(seed)))] {
          WorkingMemory memory = model.working_memory();
          for (int run = 0; run < 6; ++run) {
            EXPECT_EQ(read_values(run_model(model, inputs, &memory)), serial);
            if (run == 2) memory.free();
          }
        });
  }
}

INSTANTIATE_TEST_SUITE_P(, PluginGraph, testing::ValuesIn(get_supported_cases()), testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(PluginGraph);  // A plug-in may have only custom operators.

}  // namespace
}  // namespace intarsia::conformance
