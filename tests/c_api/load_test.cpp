#include <fstream>

#include "calls.h"

namespace intarsia::test {
namespace {

std::string read_digits_model() {
  std::ostringstream bytes;
  bytes << std::ifstream(digits_file).rdbuf();
  return bytes.str();
}

const IntarsiaError* load_digits(const IntarsiaLoadOptions& options) {
  IntarsiaModel* model = nullptr;
  const IntarsiaError* error = intarsia_model_load(create_c_runtime().get(), digits_file, &options, &model);
  EXPECT_EQ(!model, error != nullptr);
  intarsia_model_destroy(model);
  return error;
}

TEST(CApi, ReportsVersionAndDataTypes) {
  EXPECT_EQ(intarsia_version(), version());
  std::string types;
  for (const IntarsiaDataType dtype : {INTARSIA_FLOAT32, INTARSIA_FLOAT64, INTARSIA_FLOAT16, INTARSIA_BFLOAT16,
                                       INTARSIA_INT8, INTARSIA_INT16, INTARSIA_INT32, INTARSIA_INT64, INTARSIA_UINT8,
                                       INTARSIA_UINT16, INTARSIA_UINT32, INTARSIA_UINT64, INTARSIA_BOOL}) {
    types += intarsia_dtype_name(dtype) + (":" + std::to_string(intarsia_dtype_size(dtype)) + " ");
  }
  EXPECT_EQ(types,
            "float32:4 float64:8 float16:2 bfloat16:2 int8:1 int16:2 int32:4 int64:8 uint8:1 uint16:2 uint32:4 "
            "uint64:8 bool:1 ");
  for (const IntarsiaDataType dtype : {-1, 13, 256}) {
    EXPECT_EQ(intarsia_dtype_name(dtype), nullptr);
    EXPECT_EQ(intarsia_dtype_size(dtype), 0);
  }
}

TEST(CApi, LoadFromFileAndBytesMatchesCppApi) {
  const CTensor image("image", make_sine_wave(64), {1, 1, 8, 8});
  const Floats expected = read_floats(
      Runtime({.threads = 1}).load(digits_file).run({{0, borrow_input(image.values, image.dims)}}).at("probabilities"));
  const auto runtime = create_c_runtime();
  EXPECT_EQ(run_c_model(create_object<IntarsiaModel>(intarsia_model_load, runtime.get(), digits_file, nullptr), image),
            expected);
  std::string bytes = read_digits_model();
  const auto model =
      create_object<IntarsiaModel>(intarsia_model_load_bytes, runtime.get(), bytes.data(), bytes.size(), nullptr);
  bytes.assign(bytes.size(), 0);
  EXPECT_EQ(run_c_model(model, image), expected);
}

TEST(CApi, ReportsLoadErrors) {
  const auto runtime = create_c_runtime();
  const std::string bytes = read_digits_model();
  IntarsiaModel* model = nullptr;
  EXPECT_STATUS(IO_ERROR, "none.onnx", intarsia_model_load(runtime.get(), "none.onnx", nullptr, &model));
  EXPECT_STATUS(INVALID_MODEL, "", intarsia_model_load_bytes(runtime.get(), bytes.data(), 999, nullptr, &model));
  EXPECT_STATUS(INVALID_MODEL, "", intarsia_model_load_bytes(runtime.get(), nullptr, 0, nullptr, &model));
}

TEST(CApi, AppliesEachOption) {
  constexpr size_t size = sizeof(IntarsiaLoadOptions);
  const char* const names[] = {"reference", "none", nullptr};
  EXPECT_OK(load_digits({.size = size, .backends = names, .backend_count = 1, .memory_strategy = "greedy"}));
  EXPECT_STATUS(INVALID_ARGUMENT, "\"none\"", load_digits({.size = size, .backends = names, .backend_count = 2}));
  EXPECT_STATUS(INVALID_ARGUMENT, "`backends[2]`", load_digits({.size = size, .backends = names, .backend_count = 3}));
  EXPECT_STATUS(UNSUPPORTED, "fp8", load_digits({.size = size, .precision = "fp8"}));
  EXPECT_STATUS(INVALID_ARGUMENT, "best", load_digits({.size = size, .memory_strategy = "best"}));
  EXPECT_STATUS(INVALID_ARGUMENT, "serve", load_digits({.size = size, .signature = "serve"}));
  EXPECT_STATUS(IO_ERROR, "LICENSE/cache", load_digits({.size = size, .cache_dir = "LICENSE/cache"}));
  EXPECT_STATUS(RESOURCE_EXHAUSTED, "limit", load_digits({.size = size, .memory_limit = 1}));
  EXPECT_STATUS(RESOURCE_EXHAUSTED, "\"nodes\"", load_digits({.size = size, .limit_nodes = 1}));
  EXPECT_STATUS(RESOURCE_EXHAUSTED, "\"rank\"", load_digits({.size = size, .limit_rank = 1}));
  EXPECT_STATUS(RESOURCE_EXHAUSTED, "\"memory\"", load_digits({.size = size, .limit_memory = 1}));

  const char* const plugin = "/no/such.so";
  IntarsiaRuntimeOptions options{.size = sizeof(options), .plugins = &plugin, .plugin_count = 1};
  IntarsiaRuntime* runtime = nullptr;
  EXPECT_STATUS(IO_ERROR, plugin, intarsia_runtime_create(&options, &runtime));
  options = {.size = sizeof(options), .threads = -1};
  EXPECT_STATUS(INVALID_ARGUMENT, "threads", intarsia_runtime_create(&options, &runtime));
}

TEST(CApi, AcceptsOptionsFromOlderOrNewerHeader) {
  EXPECT_STATUS(INVALID_ARGUMENT, "`size` is 0", load_digits({}));
  EXPECT_OK(load_digits({.size = offsetof(IntarsiaLoadOptions, limit_nodes), .limit_nodes = 1}));
  struct {
    IntarsiaLoadOptions known;
    size_t added;
  } newer{{.size = sizeof(newer)}, 0};
  EXPECT_OK(load_digits(newer.known));
  newer.added = 1;
  EXPECT_STATUS(UNSUPPORTED, "does not support", load_digits(newer.known));
}

TEST(CApi, DescribesInputsAndOutputs) {
  GraphBuilder graph;
  const auto quantization = std::make_shared<Quantization>(Quantization{{0.5, 0.25}, {3, 4}, 1});
  graph.output("same", graph.input("quantized", {DataType::int8, {1, 2}, quantization}));
  graph.output("y", graph.add("Relu", {graph.input("x", make_float_type({free_dim, 3}), {"batch", ""})}));
  const auto model = create_c_model(std::move(graph));
  const IntarsiaModelInfo* info = nullptr;
  ASSERT_TRUE(succeeds(intarsia_model_describe(model.get(), &info)));
  ASSERT_EQ(info->input_count, 2);
  ASSERT_EQ(info->output_count, 2);
  EXPECT_FALSE(info->has_state);

  const IntarsiaTensorInfo& quantized = info->inputs[0];
  EXPECT_STREQ(quantized.name, "quantized");
  EXPECT_EQ(quantized.dtype, INTARSIA_INT8);
  EXPECT_STREQ(quantized.dim_names[1], "");
  EXPECT_EQ(Floats(quantized.scales, quantized.scales + quantized.scale_count), quantization->scales);
  EXPECT_EQ(quantized.zero_points[1], 4);
  EXPECT_EQ(quantized.quantization_axis, 1);
  EXPECT_STREQ(info->inputs[1].dim_names[0], "batch");
  const IntarsiaTensorInfo& y = info->outputs[1];
  EXPECT_STREQ(y.name, "y");
  EXPECT_EQ(Shape(y.shape, y.shape + y.rank), (Shape{-1, 3}));
  EXPECT_EQ(y.scale_count, 0);
}

TEST(CApi, AllowsAnyDestructionOrder) {
  const CTensor image("image", make_sine_wave(64), {1, 1, 8, 8});
  int order[] = {0, 1, 2, 3};
  do {
    auto runtime = create_c_runtime();
    auto model = create_object<IntarsiaModel>(intarsia_model_load, runtime.get(), digits_file, nullptr);
    auto memory = create_c_memory(model);
    const IntarsiaRunOptions options{.size = sizeof(options), .memory = memory.get()};
    auto results =
        create_object<const IntarsiaResults>(intarsia_model_run, model.get(), &image, 1, nullptr, 0, &options);
    const Floats expected = copy_floats(results->tensors[0]);
    for (const int object_index : order) {
      if (object_index == 0) runtime.reset();
      if (object_index == 1) model.reset();
      if (object_index == 2) memory.reset();
      if (object_index == 3) results.reset();
      EXPECT_TRUE(!model || run_c_model(model, image, memory.get()) == expected);
      EXPECT_TRUE(!memory || succeeds(intarsia_memory_allocate(memory.get(), nullptr, 0)));
      EXPECT_TRUE(!results || copy_floats(results->tensors[0]) == expected);
      EXPECT_TRUE(!results || results->tensors[0].name == std::string("probabilities"));
    }
  } while (std::next_permutation(order, order + 4));
}

TEST(CApi, RejectsNullArgumentsByName) {
  const auto runtime = create_c_runtime();
  const auto model = create_c_model(make_arithmetic_graph());
  const auto memory = create_c_memory(model);
  const CTensor x("x", {1});
  const CTensor unnamed(nullptr, {1});
  IntarsiaModel* new_model = model.get();
  IntarsiaMemory* new_memory = memory.get();
  const IntarsiaModelInfo* info = nullptr;
  size_t nbytes = 0;
  uint64_t id = 0;
  const std::pair<std::string, const IntarsiaError*> calls[] = {
      {"runtime", intarsia_runtime_create(nullptr, nullptr)},
      {"runtime", intarsia_model_load(nullptr, digits_file, nullptr, &new_model)},
      {"path", intarsia_model_load(runtime.get(), nullptr, nullptr, &new_model)},
      {"model", intarsia_model_load(runtime.get(), digits_file, nullptr, nullptr)},
      {"runtime", intarsia_model_load_bytes(nullptr, "x", 1, nullptr, &new_model)},
      {"bytes", intarsia_model_load_bytes(runtime.get(), nullptr, 1, nullptr, &new_model)},
      {"model", intarsia_model_load_bytes(runtime.get(), "x", 1, nullptr, nullptr)},
      {"model", intarsia_model_describe(nullptr, &info)},
      {"info", intarsia_model_describe(model.get(), nullptr)},
      {"model", intarsia_memory_create(nullptr, &new_memory)},
      {"memory", intarsia_memory_create(model.get(), nullptr)},
      {"memory", intarsia_memory_allocate(nullptr, &x, 1)},
      {"inputs", intarsia_memory_allocate(memory.get(), nullptr, 1)},
      {"memory", intarsia_memory_deallocate(nullptr)},
      {"memory", intarsia_memory_nbytes(nullptr, &nbytes)},
      {"nbytes", intarsia_memory_nbytes(memory.get(), nullptr)},
      {"memory", intarsia_memory_reset(nullptr)},
      {"memory", intarsia_memory_import(nullptr, INTARSIA_INPUT, &x, &id)},
      {"tensor", intarsia_memory_import(memory.get(), INTARSIA_INPUT, nullptr, &id)},
      {"tensor->name", intarsia_memory_import(memory.get(), INTARSIA_INPUT, &unnamed, &id)},
      {"import_id", intarsia_memory_import(memory.get(), INTARSIA_INPUT, &x, nullptr)},
      {"memory", intarsia_memory_import_fd(nullptr, INTARSIA_INPUT, &x, -1, 0, &id)},
      {"tensor", intarsia_memory_import_fd(memory.get(), INTARSIA_INPUT, nullptr, -1, 0, &id)},
      {"import_id", intarsia_memory_import_fd(memory.get(), INTARSIA_INPUT, &x, -1, 0, nullptr)},
      {"memory", intarsia_memory_clear_import(nullptr, 1)},
      {"cancel", intarsia_cancel_create(nullptr)},
      {"cancel", intarsia_cancel_set(nullptr, 1)},
      {"model", intarsia_model_run(nullptr, &x, 1, nullptr, 0, nullptr, nullptr)},
      {"inputs", intarsia_model_run(model.get(), nullptr, 1, nullptr, 0, nullptr, nullptr)},
      {"outputs", intarsia_model_run(model.get(), &x, 1, nullptr, 1, nullptr, nullptr)},
  };
  for (const auto& [name, error] : calls) EXPECT_STATUS(INVALID_ARGUMENT, "`" + name + "` is null", error) << name;
  EXPECT_EQ(new_model, nullptr);
  EXPECT_EQ(new_memory, nullptr);

  intarsia_error_destroy(nullptr);
  intarsia_runtime_destroy(nullptr);
  intarsia_model_destroy(nullptr);
  intarsia_memory_destroy(nullptr);
  intarsia_cancel_destroy(nullptr);
  intarsia_results_destroy(nullptr);
}

}  // namespace
}  // namespace intarsia::test
