#include "allocation_counter.h"
#include "expect_error.h"
#include "small_models.h"

namespace intarsia::test {
namespace {

TEST(Heap, WarmRunDoesNotAllocate) {
  for (const int threads : {1, 2}) {
    const Model model = Runtime({.threads = threads}).load(make_classifier_graph());
    WorkingMemory memory = model.working_memory();
    const Floats pixels = make_sine_wave(3 * 40 * 40);
    const ConstTensorHandle small = borrow_input(pixels, {1, 3, 9, 7});
    const ConstTensorHandle large = borrow_input(pixels, {1, 3, 40, 40});
    TensorHandle scores = TensorHandle::owning(make_float_type({1, 5}));
    const auto run_all = [&] {
      for (const ConstTensorHandle* image : {&small, &large}) {
        model.run({{"x", *image}}, {{"y", scores}});
        model.run({{"x", *image}}, {{"y", scores}}, {.memory = &memory});
      }
    };
    const int64_t cold_count = allocation_count;
    run_all();
    const int64_t warm_count = allocation_count;
    run_all();
    run_all();
    EXPECT_GT(warm_count, cold_count);
    EXPECT_EQ(allocation_count, warm_count);
  }
}

TEST(Heap, HandleReuseDoesNotAllocate) {
  Floats first{1, 2, 3, 4};
  Floats second(4);
  const TensorType shorter_type = make_float_type({2});
  const ConstTensorHandle source = borrow_input(first);
  TensorHandle handle(make_float_type({4}));
  const int64_t before = allocation_count;
  handle.import(ExternalMemory::host(second.data(), 16));
  handle.copy_from(source);
  handle.rebind(shorter_type, &second[2], 8);
  const float last = handle.map().values<float>()[1];
  EXPECT_EQ(allocation_count, before);
  EXPECT_EQ(last, 4);
}

TEST(Heap, WorkingMemoryUsageMatchesNbytes) {
  const Model model = Runtime({.threads = 1}).load(make_classifier_graph());
  const Floats pixels = make_sine_wave(3 * 64 * 64);
  const ConstTensorHandle image = borrow_input(pixels, {1, 3, 64, 64});
  run(model, image);
  const int64_t before = allocated_bytes;
  WorkingMemory memory = model.working_memory();
  run(model, image, &memory);
  const int64_t overhead_bytes = allocated_bytes - before - static_cast<int64_t>(memory.nbytes());
  EXPECT_GE(overhead_bytes, 0);
  EXPECT_LT(overhead_bytes, 8192);
}

TEST(Heap, UsageIsBoundedAcrossManyShapes) {
  const Model model = Runtime({.threads = 1}).load(make_arithmetic_graph({free_dim, free_dim}));
  const Floats ones(64 * 64, 1);
  const auto run_rows = [&](int64_t first, int64_t last) {
    for (int64_t rows = first; rows >= last; --rows) {
      for (int64_t columns = 64; columns > 0; --columns) run(model, borrow_input(ones, {rows, columns}));
    }
    return allocated_bytes.load();
  };
  const int64_t start = allocated_bytes;
  const int64_t full_cache_bytes = run_rows(64, 57) - start;
  EXPECT_LT(run_rows(56, 17) - start, full_cache_bytes + full_cache_bytes / 10);
}

// tests/stress/failing_allocations.cpp runs the same single-failure sweep on model files, single-threaded.
TEST(Heap, RecoversFromAnyAllocationFailureInLoadAndSubmit) {
  const Floats pixels = make_sine_wave(3 * 6 * 6);
  const ConstTensorHandle image = borrow_input(pixels, {1, 3, 6, 6});
  const RuntimeOptions options{.threads = 2, .async_workers = 1};
  const auto submit_and_wait = [&](const Model& model) { return model.submit({{"x", image}}).get().at("y"); };
  const Floats expected = read_floats(submit_and_wait(Runtime(options).load(make_classifier_graph())));
  const int64_t before = allocated_bytes;
  bool has_failed = true;
  for (int64_t allocation_index = 0; has_failed; ++allocation_index) {
    GraphBuilder graph = make_classifier_graph();
    std::optional<Model> model;
    {
      const FailingAllocation failure(allocation_index);
      try {
        model = Runtime(options).load(std::move(graph));
        submit_and_wait(*model);
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::resource_exhausted) << error.what();
      }
      has_failed = FailingAllocation::was_triggered();
    }
    if (model) {
      ASSERT_EQ(read_floats(submit_and_wait(*model)), expected);
    }
  }
  EXPECT_EQ(allocated_bytes, before);
}

}  // namespace
}  // namespace intarsia::test
