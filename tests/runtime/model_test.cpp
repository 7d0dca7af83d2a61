#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "expect_error.h"
#include "small_models.h"

namespace intarsia::test {
namespace {

TEST(ModelLoad, RejectsInvalidOptions) {
  EXPECT_ERROR(invalid_argument, "threads", Runtime({.threads = -1}));
  EXPECT_ERROR(invalid_argument, "queue_capacity", Runtime({.queue_capacity = 0}));
  EXPECT_ERROR(invalid_argument, "is null", Runtime({.allocators = {{"cpu", nullptr}}}));
  const Runtime runtime;
  EXPECT_ERROR(invalid_argument, R"(no backend "npu"; choose from "cpu", "reference")",
               runtime.load(make_arithmetic_graph(), {.backends = {"npu"}}));
  EXPECT_ERROR(invalid_argument, "listed twice", runtime.load(make_arithmetic_graph(), {.backends = {"cpu", "cpu"}}));
  EXPECT_ERROR(unsupported, "fp8", runtime.load(make_arithmetic_graph(), {.precision = "fp8"}));
  EXPECT_ERROR(invalid_argument, "only TFLite", runtime.load(make_arithmetic_graph(), {.signature = "encode"}));
  EXPECT_ERROR(invalid_argument, R"(extra output "z")",
               runtime.load(make_arithmetic_graph(), {.extra_outputs = {"z"}}));
  EXPECT_ERROR(io, "missing.onnx", runtime.load("missing.onnx"));
}

TEST(ModelLoad, ReportsAllUnsupportedOperators) {
  const auto load = [] {
    GraphBuilder graph;
    auto x = graph.input("x", make_float_type({1}));
    for (const char* type : {"Fold", "Spindle"}) x = graph.add_custom("acme", type, {x}, {}, {make_float_type({1})})[0];
    graph.output("y", x);
    Runtime().load(std::move(graph));
  };
  EXPECT_ERROR(unsupported, "Fold (domain acme)", load());
  EXPECT_ERROR(unsupported, "Spindle (domain acme)", load());
}

TEST(ModelLoad, ValidatesCustomMemoryStrategy) {
  struct AllAtZero : MemoryStrategy {
    std::string_view name() const override { return "all_at_zero"; }
    BinAxes axes() const override { return BinAxes::multi; }
    Packing pack(std::span<const MemBlock> blocks, const PlanOptions& /*options*/) const override {
      return {{{{blocks.begin(), blocks.end()}, 1024}}};
    }
  };
  LoadOptions options = make_unoptimized_options();
  options.backend_memory_strategies["reference"] = std::make_shared<AllAtZero>();
  EXPECT_ERROR(backend, "overlap", Runtime().load(make_arithmetic_graph({4}), options));
}

TEST(ModelDescribe, ReportsNodesStepsAndBlocks) {
  const Model model = Runtime().load(make_arithmetic_graph(), make_unoptimized_options());
  const std::vector<NodeDescription> nodes = model.describe().nodes;
  ASSERT_EQ(nodes.size(), 3);
  EXPECT_EQ(nodes[1].op, "Mul");
  EXPECT_EQ(nodes[1].backend, "reference");
  EXPECT_EQ(nodes[1].inputs[0].name, nodes[0].outputs[0].name);

  const ProgramDescription program = model.describe_program({{"x", {16}}});
  EXPECT_TRUE(program.is_complete);
  EXPECT_EQ(program.outputs.at(0).type, make_float_type({16}));
  const BlockDescription& block = program.arenas.at(0).blocks.at(0);
  EXPECT_EQ(std::tie(block.name, block.first_step, block.end_step, block.size),
            std::tuple(nodes[0].outputs[0].name, 0, 2, 64));

  RunReport report;
  const Floats x(16);
  model.run({{"x", borrow_input(x)}}, {}, {.report = &report});
  ASSERT_EQ(report.steps.size(), program.steps.size());
  EXPECT_EQ(report.steps[2].step.nodes, std::vector<uint32_t>{2});
  EXPECT_EQ(report.steps[2].start, report.steps[1].start + report.steps[1].duration);
}

TEST(ModelDescribe, EveryNodeOutputMatchesReference) {
  const Runtime runtime;
  const Model optimized = runtime.load(make_classifier_graph(), {.output_every_node = true});
  const Model reference = runtime.load(make_classifier_graph(), {.backends = {"reference"}, .output_every_node = true});
  const Floats pixels = make_sine_wave(3 * 5 * 5);
  const Results actual = optimized.run({{"x", borrow_input(pixels, {1, 3, 5, 5})}});
  const Results expected = reference.run({{"x", borrow_input(pixels, {1, 3, 5, 5})}});
  for (const NodeDescription& node : optimized.describe().nodes) {
    const Floats a = read_floats(actual.at(node.outputs[0].name));
    const Floats b = read_floats(expected.at(node.outputs[0].name));
    EXPECT_TRUE(std::ranges::equal(a, b, [](float p, float q) { return std::abs(p - q) < 1e-3; })) << node.op;
  }
}

TEST(Program, FoldsShapeOpsAndRemovesDeadProducers) {
  GraphBuilder graph;
  const auto x = graph.input("x", make_float_type({free_dim, free_dim}));
  const auto shape = graph.add("Shape", {graph.add("Transpose", {graph.add("Exp", {x})})});
  graph.output("y", graph.add("Reshape", {x, shape}));
  const Model model = Runtime().load(std::move(graph), make_unoptimized_options());
  const ProgramDescription program = model.describe_program({{"x", {2, 3}}});
  EXPECT_EQ(program.steps.size(), 1);
  EXPECT_EQ(program.outputs[0].type, make_float_type({3, 2}));
}

TEST(Program, ShapeMismatchErrorNamesNode) {
  GraphBuilder graph;
  graph.output("y",
               graph.add("Add", {graph.input("x", make_float_type({free_dim})), graph.constant<float>({2}, {1, 2})}));
  const Model model = Runtime().load(std::move(graph));
  EXPECT_ERROR(invalid_argument, "Add", run(model, Floats(3)));
  EXPECT_EQ(run(model, Floats(2)), (Floats{1, 2}));
}

TEST(ModelRun, FlushesDenormalsOnlyDuringRun) {
  const volatile float denormal = 1e-40F;
  GraphBuilder graph;
  const auto x = graph.input("x", make_float_type({1}));
  graph.output("y", graph.add("Add", {x, x}));
  const Floats y = run(Runtime().load(std::move(graph)), Floats{denormal});
  EXPECT_GT(denormal + denormal, 0);
  EXPECT_EQ(y, Floats{0});
}

TEST(ModelRun, ForkedChildIsBitExactAndExits) {
  std::optional<Model> model = Runtime({.threads = 2}).load(make_classifier_graph());
  const Floats pixels = make_sine_wave(3 * 48 * 48);
  const ConstTensorHandle image = borrow_input(pixels, {1, 3, 48, 48});
  const auto submit_and_wait = [&] { return read_floats(model->submit({{"x", image}}).get().at("y")); };
  const Floats expected = submit_and_wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool matches = run(*model, image) == expected && submit_and_wait() == expected;
    model.reset();
    _exit(matches ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(submit_and_wait(), expected);
}

}  // namespace
}  // namespace intarsia::test
