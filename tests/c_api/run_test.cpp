#include <sys/mman.h>
#include <unistd.h>

#include "calls.h"
#include "runtime/allocation_counter.h"

namespace intarsia::test {
namespace {

const IntarsiaError* run_into(const Owned<IntarsiaModel>& model, const IntarsiaTensor& x, const IntarsiaTensor& y,
                              IntarsiaRunOptions options = {}) {
  options.size = sizeof(options);
  return intarsia_model_run(model.get(), &x, 1, &y, 1, &options, nullptr);
}

TEST(CApi, ReturnsUnboundOutputsWithDynamicShapes) {
  GraphBuilder graph;
  const auto input = graph.input("x", make_float_type({free_dim}));
  graph.output("where", graph.add("NonZero", {input}));
  graph.output("negated", graph.add("Neg", {input}));
  graph.output("absolute", graph.add("Abs", {input}));
  const auto model = create_c_model(std::move(graph));
  for (const auto& [values, indices] : {std::pair<Floats, Shape>{{0, 5, 7}, {1, 2}}, {{0}, {}}, {{}, {}}}) {
    const CTensor x(nullptr, values);
    const CTensor negated("negated", values);
    const auto results =
        create_object<const IntarsiaResults>(intarsia_model_run, model.get(), &x, 1, &negated, 1, nullptr);
    ASSERT_EQ(results->count, 2);
    const IntarsiaTensor& where = results->tensors[0];
    EXPECT_STREQ(where.name, "where");
    EXPECT_EQ(where.dtype, INTARSIA_INT64);
    ASSERT_EQ(Shape(where.shape, where.shape + where.rank), (Shape{1, std::ssize(indices)}));
    EXPECT_TRUE(std::equal(indices.begin(), indices.end(), static_cast<int64_t*>(where.data)));
    EXPECT_EQ(copy_floats(results->tensors[1]), values);
    EXPECT_TRUE(std::ranges::equal(negated.values, values, {}, std::negate()));
  }
}

TEST(CApi, RejectsInvalidTensorAndRemainsUsable) {
  const auto model = create_c_model(make_arithmetic_graph());
  const CTensor x("x", {1, -1});
  const CTensor y("y", {0, 0});
  const auto run_with_modified_input = [&](void (*change)(IntarsiaTensor&)) {
    IntarsiaTensor changed = x;
    change(changed);
    return run_into(model, changed, y);
  };
  static constexpr int64_t invalid_dims[] = {-1, INT64_MAX};
  EXPECT_STATUS(INVALID_ARGUMENT, "no input \"z\"", run_with_modified_input([](auto& t) { t.name = "z"; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "got int32[2]", run_with_modified_input([](auto& t) { t.dtype = INTARSIA_INT32; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "256 is not a data type", run_with_modified_input([](auto& t) { t.dtype = 256; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "`rank` is -1", run_with_modified_input([](auto& t) { t.rank = SIZE_MAX; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "`shape` is null", run_with_modified_input([](auto& t) { t.shape = nullptr; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "free or negative", run_with_modified_input([](auto& t) { t.shape = invalid_dims; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "too large", run_with_modified_input([](auto& t) { t.shape = invalid_dims + 1; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "data pointer is null", run_with_modified_input([](auto& t) { t.data = nullptr; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "needs 8 bytes, but `size` is 7",
                run_with_modified_input([](auto& t) { t.size = 7; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "import id 5", run_with_modified_input([](auto& t) { t.import_id = 5; }));
  EXPECT_STATUS(INVALID_ARGUMENT, "output 0: float32[2] needs", run_into(model, x, CTensor(nullptr, {0}, {2})));
  EXPECT_STATUS(INVALID_ARGUMENT, "expected float32[2]", run_into(model, x, CTensor("y", {0})));
  EXPECT_STATUS(INVALID_ARGUMENT, "is missing", intarsia_model_run(model.get(), nullptr, 0, &y, 1, nullptr, nullptr));
  const IntarsiaTensor duplicate_inputs[] = {x, x};
  EXPECT_STATUS(INVALID_ARGUMENT, "2 inputs",
                intarsia_model_run(model.get(), duplicate_inputs, 2, &y, 1, nullptr, nullptr));
  EXPECT_STATUS(INVALID_ARGUMENT, "another model",
                run_into(model, x, y, {.memory = create_c_memory(create_c_model(make_arithmetic_graph())).get()}));
  EXPECT_STATUS(INVALID_ARGUMENT, "overlaps",
                run_into(model, x, {nullptr, x.dtype, 1, x.shape, x.data, x.size}, {.require_zero_copy = 1}));
  EXPECT_OK(run_into(model, x, y));
  EXPECT_EQ(y.values, (Floats{3, -1}));
}

TEST(CApi, StateIsPerMemoryAndUnchangedByCancelledRun) {
  const auto model = create_c_model(make_accumulator_graph());
  const IntarsiaModelInfo* info = nullptr;
  ASSERT_TRUE(succeeds(intarsia_model_describe(model.get(), &info)));
  EXPECT_TRUE(info->has_state);
  const auto memory = create_c_memory(model);
  const auto cancel = create_object<IntarsiaCancel>(intarsia_cancel_create);
  const CTensor x("x", {1, 2});
  const CTensor y("y", {0, 0});
  EXPECT_EQ(run_c_model(model, x, memory.get()), (Floats{1, 2}));
  EXPECT_EQ(run_c_model(model, x, create_c_memory(model).get()), (Floats{1, 2}));

  EXPECT_OK(intarsia_cancel_set(cancel.get(), 1));
  EXPECT_STATUS(CANCELLED, "cancelled", run_into(model, x, y, {.memory = memory.get(), .cancel = cancel.get()}));
  EXPECT_STATUS(CANCELLED, "deadline", run_into(model, x, y, {.memory = memory.get(), .timeout = -1}));
  EXPECT_STATUS(INVALID_ARGUMENT, "timeout", run_into(model, x, y, {.memory = memory.get(), .timeout = NAN}));
  EXPECT_OK(intarsia_cancel_set(cancel.get(), 0));
  EXPECT_OK(run_into(model, x, y, {.memory = memory.get(), .cancel = cancel.get(), .timeout = INFINITY}));
  EXPECT_EQ(y.values, (Floats{2, 4}));
  EXPECT_OK(intarsia_memory_reset(memory.get()));
  EXPECT_EQ(run_c_model(model, x, memory.get()), (Floats{1, 2}));
}

TEST(CApi, PreallocatesAndDeallocates) {
  const auto model = create_c_model(make_classifier_graph());
  const auto memory = create_c_memory(model);
  const auto nbytes = [&] {
    size_t bytes = 0;
    EXPECT_OK(intarsia_memory_nbytes(memory.get(), &bytes));
    return bytes;
  };
  const CTensor x(nullptr, make_sine_wave(3 * 20 * 20), {1, 3, 20, 20});
  EXPECT_STATUS(INVALID_ARGUMENT, "\"x\"", intarsia_memory_allocate(memory.get(), nullptr, 0));
  EXPECT_OK(intarsia_memory_allocate(memory.get(), &x, 1));
  const size_t preallocated_bytes = nbytes();
  EXPECT_GT(preallocated_bytes, 0);
  run_c_model(model, x, memory.get());
  EXPECT_EQ(nbytes(), preallocated_bytes);
  EXPECT_OK(intarsia_memory_deallocate(memory.get()));
  EXPECT_EQ(nbytes(), 0);
}

TEST(CApi, RunsZeroCopyOnImportedMemoryAndDescriptors) {
  const auto model = create_c_model(make_arithmetic_graph());
  const auto memory = create_c_memory(model);
  const int file = memfd_create("frames", MFD_CLOEXEC);
  ASSERT_EQ(write(file, Floats{1, -1, 0, 0}.data(), 16), 16);
  CTensor x("x", {2, -2});
  const CTensor y("y", {0, 0});
  IntarsiaTensor host_x{}, host_y{}, file_x{}, file_y{};
  EXPECT_OK(intarsia_memory_import(memory.get(), INTARSIA_INPUT, &x, &host_x.import_id));
  EXPECT_OK(intarsia_memory_import(memory.get(), INTARSIA_OUTPUT, &y, &host_y.import_id));
  const int copy = dup(file);
  EXPECT_OK(intarsia_memory_import_fd(memory.get(), INTARSIA_INPUT, &x, copy, 0, &file_x.import_id));
  EXPECT_OK(intarsia_memory_import_fd(memory.get(), INTARSIA_OUTPUT, &y, copy, 8, &file_y.import_id));
  close(copy);

  const IntarsiaRunOptions options{.memory = memory.get(), .require_zero_copy = 1};
  EXPECT_OK(run_into(model, file_x, host_y, options));
  EXPECT_EQ(y.values, (Floats{3, -1}));
  x.values[0] = 5;
  EXPECT_OK(run_into(model, host_x, file_y, options));
  Floats in_file(4);
  EXPECT_EQ(pread(file, in_file.data(), 16, 0), 16);
  EXPECT_EQ(in_file, (Floats{1, -1, 15, -2}));

  EXPECT_OK(intarsia_memory_clear_import(memory.get(), host_x.import_id));
  EXPECT_STATUS(INVALID_ARGUMENT, "has been cleared", run_into(model, host_x, host_y, options));
  uint64_t id = 0;
  EXPECT_STATUS(INVALID_ARGUMENT, "`role` is 0", intarsia_memory_import(memory.get(), 0, &x, &id));
  EXPECT_STATUS(INVALID_ARGUMENT, "no output \"x\"", intarsia_memory_import(memory.get(), INTARSIA_OUTPUT, &x, &id));
  EXPECT_STATUS(INVALID_ARGUMENT, "aligned", intarsia_memory_import_fd(memory.get(), INTARSIA_INPUT, &x, file, 1, &id));
  EXPECT_STATUS(INVALID_ARGUMENT, "only 16",
                intarsia_memory_import_fd(memory.get(), INTARSIA_INPUT, &x, file, 12, &id));
  close(file);
}

TEST(CApi, RepeatedRunDoesNotAllocate) {
  const auto model = create_c_model(make_classifier_graph());
  const auto memory = create_c_memory(model);
  const CTensor x("x", make_sine_wave(3 * 9 * 7), {1, 3, 9, 7});
  const CTensor y("y", Floats(5), {1, 5});
  IntarsiaTensor imported{};
  EXPECT_OK(intarsia_memory_import(memory.get(), INTARSIA_INPUT, &x, &imported.import_id));
  const auto count_run_allocations = [&] {
    const int64_t before = allocation_count;
    EXPECT_OK(run_into(model, x, y));
    EXPECT_OK(run_into(model, imported, y, {.memory = memory.get(), .timeout = 1000}));
    return allocation_count - before;
  };
  EXPECT_GT(count_run_allocations(), 0);
  EXPECT_EQ(count_run_allocations(), 0);
}

TEST(CApi, AcceptsMoreTensorsThanStackCapacity) {
  GraphBuilder graph;
  std::vector<GraphBuilder::Symbol> terms(300);
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = graph.input(std::to_string(i), make_float_type({1}));
  graph.output("y", graph.add("Sum", terms));
  const CTensor one(nullptr, {1});
  const CTensor y("y", {0});
  const std::vector<IntarsiaTensor> ones(terms.size(), one);
  EXPECT_OK(
      intarsia_model_run(create_c_model(std::move(graph)).get(), ones.data(), ones.size(), &y, 1, nullptr, nullptr));
  EXPECT_EQ(y.values[0], 300);
}

/// Uses every object type, stopping at the first error. The last call is invalid, so an error is also allocated.
const IntarsiaError* call_all_apis(const IntarsiaTensor& image, Floats& scores) {
  const IntarsiaRuntimeOptions one_thread{.size = sizeof(one_thread), .threads = 1};
  IntarsiaRuntime* runtime = nullptr;
  IntarsiaModel* model = nullptr;
  IntarsiaCancel* cancel = nullptr;
  IntarsiaRunOptions options{.size = sizeof(options)};
  IntarsiaTensor imported{};
  const IntarsiaResults* results = nullptr;
  const IntarsiaError* error = intarsia_runtime_create(&one_thread, &runtime);
  if (!error) error = intarsia_model_load(runtime, digits_file, nullptr, &model);
  if (!error) error = intarsia_cancel_create(&cancel);
  if (!error) error = intarsia_memory_create(model, &options.memory);
  if (!error) error = intarsia_memory_allocate(options.memory, &image, 1);
  if (!error) error = intarsia_memory_import(options.memory, INTARSIA_INPUT, &image, &imported.import_id);
  if (!error) error = intarsia_model_run(model, &imported, 1, nullptr, 0, &options, &results);
  if (!error) std::copy_n(static_cast<float*>(results->tensors[0].data), scores.size(), scores.data());
  if (!error) error = intarsia_memory_import(options.memory, INTARSIA_OUTPUT, &image, &imported.import_id);
  intarsia_runtime_destroy(runtime);
  intarsia_model_destroy(model);
  intarsia_cancel_destroy(cancel);
  intarsia_memory_destroy(options.memory);
  intarsia_results_destroy(results);
  return error;
}

TEST(CApi, HandlesFailureOfEveryAllocation) {
  const CTensor image("image", make_sine_wave(64), {1, 1, 8, 8});
  Floats expected(10);
  Floats scores(10);
  EXPECT_STATUS(INVALID_ARGUMENT, "no output", call_all_apis(image, expected));
  const int64_t before = allocated_bytes;
  bool has_failed = true;
  for (int64_t nth = 0; has_failed; ++nth) {
    Owned<const IntarsiaError> error;
    std::ranges::fill(scores, 0);
    {
      const FailingAllocation failing(nth);
      error.reset(call_all_apis(image, scores));
      has_failed = FailingAllocation::was_triggered();
    }
    // Some allocations are optional, so a call may succeed despite a failure.
    ASSERT_TRUE(error->status == INTARSIA_RESOURCE_EXHAUSTED ? has_failed : scores == expected) << error->message;
  }
  EXPECT_EQ(allocated_bytes, before);
}

}  // namespace
}  // namespace intarsia::test
