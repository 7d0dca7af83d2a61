#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "expect_error.h"
#include "intarsia/graph_builder.h"
#include "intarsia/runtime.h"
#include "intarsia/tensor_handle_factory.h"

namespace intarsia {
namespace {

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

class ScopedEnvironmentVariable {
 public:
  ScopedEnvironmentVariable(const char* name, const std::string& value) : name_(name) {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedEnvironmentVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

Runtime make_variant_runtime(const std::string& variant) {
  const ScopedEnvironmentVariable selected_variant("INTARSIA_TEST_VARIANT", variant);
  return Runtime({.threads = 1, .plugins = {VARIANT_PLUGIN}});
}

GraphBuilder::Symbol add_repeat(GraphBuilder& graph, const GraphBuilder::Symbol& x, int64_t times) {
  return graph.add_custom("example", "Repeat", {x}, {{"times", times}}, {TensorType::unranked(DataType::float32)})[0];
}

// y = repeat(2 * x * x) squared. The Mul nodes run on `cpu`, and the nodes between them in the plug-in.
GraphBuilder make_partitioned_graph() {
  GraphBuilder graph;
  const auto x = graph.input("x", {DataType::float32, {free_dim}});
  const auto square = graph.add("Mul", {x, x});
  const auto repeated = add_repeat(graph, graph.add("Add", {square, square}), 2);
  graph.output("y", graph.add("Mul", {repeated, repeated}));
  return graph;
}

Floats run_model(const Model& model, const Floats& x, const RunOptions& options = {}) {
  const auto input = ConstTensorHandle::borrow({std::ssize(x)}, std::span(x));
  const TensorHandle y = model.run({{"x", input}}, {}, options).at("y");
  return {y.values<float>().begin(), y.values<float>().end()};
}

void expect_correct_output(const Model& model, const RunOptions& options = {}) {
  EXPECT_EQ(run_model(model, {1, 2, 3}, options), (Floats{4, 4, 64, 64, 324, 324}));
}

Names get_node_backends(const Model& model) {
  Names backends;
  for (const NodeDescription& node : model.describe().nodes) backends.push_back(node.backend);
  return backends;
}

bool is_loaded(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  return library && dlclose(library) == 0;
}

TEST(Plugin, ComputesCorrectOutputForEachEdgeKind) {
  struct Case {
    const char* variant;
    EdgeKind into_plugin;
    EdgeKind out_of_plugin;
    size_t copies;
  };
  for (const Case& expected :
       {Case{"short_table", EdgeKind::direct, EdgeKind::direct, 0},
        Case{"accepts_host", EdgeKind::direct, EdgeKind::import, 0}, Case{"", EdgeKind::import, EdgeKind::import, 0},
        Case{"importer", EdgeKind::import, EdgeKind::import, 0}, Case{"device", EdgeKind::copy, EdgeKind::copy, 2}}) {
    SCOPED_TRACE(expected.variant);
    const Model model = make_variant_runtime(expected.variant).load(make_partitioned_graph());
    EXPECT_EQ(get_node_backends(model), (Names{"cpu", "sample", "sample", "cpu"}));
    const std::vector<EdgeDescription> edges = model.describe().edges;
    ASSERT_EQ(edges.size(), 2);
    EXPECT_EQ(edges[0].kind, expected.into_plugin);
    EXPECT_EQ(edges[1].kind, expected.out_of_plugin);

    RunReport report;
    expect_correct_output(model, {.report = &report});
    EXPECT_EQ(report.copies.size(), expected.copies);
    EXPECT_EQ(run_model(model, Floats(1000, 1)), Floats(2000, 4));
    EXPECT_EQ(run_model(model, {}), Floats{});
    expect_correct_output(model);
  }
}

TEST(Plugin, ImportsAlignedAndCopiesMisalignedBuffers) {
  GraphBuilder graph;
  graph.output("y", add_repeat(graph, graph.input("x", {DataType::float32, {2}}), 2));
  const Model model = make_variant_runtime("").load(std::move(graph));
  alignas(64) const float x[] = {1, 2, 3};
  alignas(64) float y[4] = {};
  TensorHandle output = TensorHandle::borrow({4}, std::span<float>(y));
  const auto run_from = [&](const float* first, ZeroCopy zero_copy) {
    model.run({{"x", ConstTensorHandle::borrow({2}, std::span(first, 2))}}, {{"y", output}}, {.zero_copy = zero_copy});
    return Floats(y, y + 4);
  };
  EXPECT_EQ(run_from(x, ZeroCopy::require), (Floats{1, 1, 2, 2}));
  EXPECT_ERROR(invalid_argument, "aligned", run_from(x + 1, ZeroCopy::require));
  EXPECT_EQ(run_from(x + 1, ZeroCopy::prefer), (Floats{2, 2, 3, 3}));
}

TEST(Plugin, PlansArenaWithPluginStrategy) {
  GraphBuilder graph;
  auto value = graph.input("x", {DataType::float32, {16}});
  for (int step = 0; step < 5; ++step) value = add_repeat(graph, value, 1);
  graph.output("y", value);
  const ProgramDescription program = make_variant_runtime("").load(std::move(graph)).describe_program();
  ASSERT_EQ(program.arenas.size(), 1);
  EXPECT_EQ(program.arenas[0].factory, "sample.pool");
  EXPECT_EQ(program.arenas[0].strategy, "sample.pools");
  EXPECT_EQ(program.arenas[0].size, 2 * 64);
}

TEST(Plugin, InfersAndValidatesCustomOperators) {
  const auto load_repeat = [](const Runtime& runtime, int64_t times) {
    GraphBuilder graph;
    graph.output("y",
                 graph.add("Relu", {add_repeat(graph, graph.input("x", {DataType::float32, {free_dim, 3}}), times)}));
    return runtime.load(std::move(graph));
  };
  const Runtime runtime = make_variant_runtime("");
  EXPECT_ERROR(backend, "`times` must be", load_repeat(runtime, 0));
  EXPECT_EQ(load_repeat(runtime, 4).outputs()[0].type.shape, (Shape{free_dim, 12}));
  EXPECT_ERROR(unsupported, "Repeat (domain example)", load_repeat(Runtime({.threads = 1}), 4));
}

TEST(Plugin, InfersCustomOperatorShapeFromInputValue) {
  GraphBuilder graph;
  const auto x = graph.input("x", {DataType::float32, {2}});
  const auto times = graph.add("Abs", {graph.input("times", {DataType::int64, {}})});
  graph.output("y",
               graph.add_custom("example", "Repeat", {x, times}, {}, {TensorType::unranked(DataType::float32)})[0]);
  const Model model = make_variant_runtime("shape_from_value").load(std::move(graph));
  const float values[] = {7, 7};
  for (const int64_t count : {3, 1, 3}) {
    const Results results = model.run({{"x", ConstTensorHandle::borrow({2}, std::span<const float>(values))},
                                       {"times", ConstTensorHandle::borrow({}, std::span(&count, 1))}});
    const std::span<float> y = results.at("y").values<float>();
    EXPECT_EQ(Floats(y.begin(), y.end()), Floats(2 * count, 7));
  }
}

TEST(Plugin, FallsBackToCopyWhenImportFails) {
  const Model model = make_variant_runtime("importer").load(make_partitioned_graph());
  const ScopedEnvironmentVariable fault("INTARSIA_TEST_FAULT", "import_memory");
  RunReport report;
  expect_correct_output(model, {.report = &report});
  ASSERT_EQ(report.copies.size(), 1);
  EXPECT_EQ(report.copies[0].reason, "the backend failed to import the tensor");
}

TEST(Plugin, FallsBackToNextBackendWhenCheckOrPrepareFails) {
  const auto get_add_unsupported_reason = [](DataType dtype) {
    GraphBuilder graph;
    graph.output("y", graph.add("Add", {graph.input("a", {dtype, {2}}), graph.input("b", {dtype, {2}})}));
    const NodeDescription node = make_variant_runtime("device").load(std::move(graph)).describe().nodes.at(0);
    EXPECT_NE(node.backend, "sample");
    return node.refusals.at(0).reason;
  };
  EXPECT_EQ(get_add_unsupported_reason(DataType::int32), "only float32 is supported");
  for (const std::string name : {"check", "prepare"}) {
    const ScopedEnvironmentVariable fault("INTARSIA_TEST_FAULT", name);
    EXPECT_TRUE(get_add_unsupported_reason(DataType::float32).ends_with("injected " + name + " fault"));
  }
}

TEST(Plugin, RuntimeRecoversFromFailedLoad) {
  const Runtime runtime = make_variant_runtime("device");
  const Floats ones(1000, 1);  // Large, because small constants are retained even if packed.
  const auto load_with_fault = [&](const char* name) {
    const ScopedEnvironmentVariable fault("INTARSIA_TEST_FAULT", name);
    GraphBuilder graph;
    const auto weights = graph.constant(ConstTensorHandle::borrow({1000}, std::span(ones)));
    graph.output("y", add_repeat(graph, graph.add("Add", {graph.input("x", {DataType::float32, {1000}}), weights}), 2));
    return runtime.load(std::move(graph));
  };
  EXPECT_ERROR(backend, "could not infer output types: injected", load_with_fault("infer"));
  EXPECT_ERROR(backend, "rank -1", load_with_fault("infers_nothing"));
  EXPECT_ERROR(resource_exhausted, "could not check a node: no error message was provided",
               load_with_fault("check_memory"));
  EXPECT_ERROR(io, "could not check a node", load_with_fault("check_io"));
  EXPECT_ERROR(backend, "after packing it", load_with_fault("has_packed"));
  EXPECT_EQ(run_model(load_with_fault("none"), ones), Floats(2000, 2));
}

TEST(Plugin, MappingRetriesFailedWait) {
  const TensorHandle handle =
      TensorHandle::owning({DataType::float32, {1}}, make_variant_runtime("device").factories().find("sample.device"));
  handle.map(Access::write).writable_values<float>()[0] = 7;
  const Mapping mapping = handle.map(/*blocking=*/false);
  {
    const ScopedEnvironmentVariable fault("INTARSIA_TEST_FAULT", "wait");
    EXPECT_ERROR(backend, "could not wait for a mapping: injected", mapping.bytes());
    EXPECT_ERROR(backend, "could not wait for a mapping: injected", mapping.bytes());
  }
  EXPECT_EQ(mapping.values<float>()[0], 7);
}

TEST(Plugin, WorkingMemoryRecoversFromEachFault) {
  const std::pair<const char*, const char*> faults[] = {
      {"acquire_memory", "could not acquire memory: injected"},
      {"allocate", "could not allocate: injected"},
      {"create_context", "could not create a context: injected"},
      {"lower", "could not lower its nodes: injected"},
      {"pack", "could not plan memory: injected"},
      {"map", "could not map memory: injected"},
      {"run", "could not run a step: injected"},
      {"finish", "could not finish its steps: injected"},
      {"infer", "could not infer output types: injected"},
      {"misaligned", "not aligned to 64 bytes"},
      {"maps_to_null", "mapped memory to a null address"},
      {"overlap", "overlaps block"},
      {"no_steps", "has no step that writes"},
      {"writes_input", "writes to an input"},
      {"unknown_tensor", "unknown tensor 12345"},
  };
  for (const auto& [name, message] : faults) {
    SCOPED_TRACE(name);
    const Runtime runtime = make_variant_runtime("device");
    const Model model = runtime.load(make_partitioned_graph());
    WorkingMemory memory = model.working_memory();
    {
      const ScopedEnvironmentVariable fault("INTARSIA_TEST_FAULT", name);
      EXPECT_ERROR(backend, std::string(message), run_model(model, {1, 2, 3}, {.memory = &memory}));
    }
    expect_correct_output(model, {.memory = &memory});
    EXPECT_TRUE(runtime.factories().managers()[0]->is_acquired());
    memory.free();
    EXPECT_FALSE(runtime.factories().managers()[0]->is_acquired());
  }
}

TEST(PluginLoader, ReportsInvalidLibraries) {
  const auto load = [](Names paths) { Runtime({.threads = 1, .plugins = std::move(paths)}); };
  Dl_info c_library{};
  dladdr(dlsym(RTLD_NEXT, "getpid"), &c_library);
  EXPECT_ERROR(backend, "does not export `intarsia_plugin`", load({c_library.dli_fname}));
  EXPECT_ERROR(io, "cannot load plug-in \"/no/such.so\"", load({"/no/such.so"}));
  EXPECT_ERROR(invalid_argument, "expected a path", load({"libsample_plugin.so"}));
  EXPECT_ERROR(invalid_argument, "both have the id \"sample\"", load({SAMPLE_PLUGIN, VARIANT_PLUGIN}));
  EXPECT_ERROR(invalid_argument, "\"cpu\"", make_variant_runtime("named_cpu"));
  EXPECT_ERROR(backend, "has interface version 2, expected version 1", make_variant_runtime("next_version"));
  EXPECT_ERROR(backend, "has no table", make_variant_runtime("no_table"));
  EXPECT_ERROR(backend, "is missing `check`, `lower` or `run`", make_variant_runtime("no_run"));
  for (const auto& [name, variant] : {std::pair("create", "device"), std::pair("open_device", "opens_device")}) {
    const ScopedEnvironmentVariable fault("INTARSIA_TEST_FAULT", name);
    const std::string selected_variant = variant;
    EXPECT_ERROR(backend, "could not start: injected", make_variant_runtime(selected_variant));
  }
  EXPECT_FALSE(is_loaded(VARIANT_PLUGIN));
}

TEST(PluginLoader, SearchesPluginPathButNotWorkingDirectory) {
  namespace fs = std::filesystem;
  const std::string directory = fs::path(SAMPLE_PLUGIN).parent_path();
  const auto has_sample = [](const std::string& path, Names explicit_paths = {}) {
    const ScopedEnvironmentVariable variable("INTARSIA_PLUGIN_PATH", path);
    const Names ids = Runtime({.threads = 1, .plugins = std::move(explicit_paths)}).backends();
    return std::count(ids.begin(), ids.end(), "sample") == 1;
  };
  EXPECT_TRUE(has_sample("/no/such/directory:" + directory + ":" + directory));
  EXPECT_TRUE(has_sample(directory, {SAMPLE_PLUGIN}));

  const fs::path original_directory = fs::current_path();
  fs::current_path(directory);
  EXPECT_FALSE(has_sample(""));
  EXPECT_FALSE(has_sample("::"));
  EXPECT_ERROR(invalid_argument, "is relative", has_sample("."));
  fs::current_path(original_directory);
}

TEST(PluginLoader, KeepsLibraryLoadedWhileObjectsAreAlive) {
  TensorHandle handle;
  {
    const Runtime runtime = make_variant_runtime("device");
    expect_correct_output(runtime.load(make_partitioned_graph()));
    handle = TensorHandle::owning({DataType::float32, {1}}, runtime.factories().find("sample.device"));
  }
  EXPECT_TRUE(is_loaded(VARIANT_PLUGIN));
  handle.map(Access::write).writable_values<float>()[0] = 1;
  handle = {};
  EXPECT_FALSE(is_loaded(VARIANT_PLUGIN));
}

}  // namespace
}  // namespace intarsia
