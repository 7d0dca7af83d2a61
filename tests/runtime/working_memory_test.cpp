#include <array>
#include <cstdlib>
#include <thread>

#include "expect_error.h"
#include "intarsia/memory_strategy.h"
#include "intarsia/tensor_handle_factory.h"
#include "small_models.h"

namespace intarsia::test {
namespace {

class CountingAllocator : public Allocator {
 public:
  size_t allocated_bytes = 0;
  int call_count = 0;
  bool is_exhausted = false;

  void* allocate(size_t size, size_t alignment) override {
    if (is_exhausted) return nullptr;
    allocated_bytes += size;
    ++call_count;
    return ::operator new(size, std::align_val_t{alignment});
  }
  void deallocate(void* data, size_t size, size_t alignment) noexcept override {
    allocated_bytes -= size;
    ::operator delete(data, std::align_val_t{alignment});
  }
};

class WorkingMemoryTest : public testing::Test {
 protected:
  const std::shared_ptr<CountingAllocator> allocator = std::make_shared<CountingAllocator>();
  const Runtime runtime{{.threads = 1, .allocators = {{"reference", allocator}}}};
  const Model model = runtime.load(make_arithmetic_graph(), make_unoptimized_options());
  WorkingMemory memory = model.working_memory();
  const Floats x{1, -2, 3};
  const Floats expected{3, -2, 9};
};

TEST_F(WorkingMemoryTest, AllocateAndFreeAreRepeatable) {
  for (int iteration = 0; iteration < 2; ++iteration) {
    EXPECT_FALSE(memory.is_allocated());
    EXPECT_EQ(memory.nbytes(), 0);
    EXPECT_ERROR(invalid_state, "allocate it or run it first", memory.step_count());
    memory.allocate({{"x", {3}}});
    memory.allocate({{"x", {3}}});
    EXPECT_TRUE(memory.is_allocated());
    EXPECT_EQ(memory.nbytes(), model.describe_program({{"x", {3}}}).arenas.at(0).size);
    EXPECT_EQ(memory.nbytes(), allocator->allocated_bytes);
    EXPECT_FALSE(memory.input("x").has_memory());
    EXPECT_EQ(memory.output("y").shape(), Shape{3});
    EXPECT_EQ(run(memory.model(), x, &memory), expected);
    memory.sync_outputs();
    memory.free();
    memory.free();
    EXPECT_EQ(allocator->allocated_bytes, 0);
  }
  EXPECT_EQ(allocator->call_count, 2);
  EXPECT_EQ(run(model, x, &memory), expected);
  EXPECT_TRUE(memory.is_allocated());
}

TEST_F(WorkingMemoryTest, AllocateValidatesShapes) {
  EXPECT_ERROR(invalid_argument, "its shape must be specified", memory.allocate());
  EXPECT_ERROR(invalid_argument, "got float32[1,2]", memory.allocate({{"x", {1, 2}}}));
  EXPECT_ERROR(invalid_argument, "specified twice", memory.allocate({{"x", {1}}, {"x", {1}}}));
  EXPECT_ERROR(invalid_argument, "no input", memory.allocate({{"z", {1}}}));
  EXPECT_EQ(run(model, x, &memory), expected);
}

TEST_F(WorkingMemoryTest, RecoversFromAllocationFailure) {
  allocator->is_exhausted = true;
  EXPECT_ERROR(resource_exhausted, "", run(model, x, &memory));
  allocator->is_exhausted = false;
  EXPECT_EQ(run(model, x, &memory), expected);
}

TEST_F(WorkingMemoryTest, PlansArenaLargerThan2GiB) {
  const ArenaDescription arena = model.describe_program({{"x", {int64_t{1} << 30}}}).arenas.at(0);
  EXPECT_EQ(arena.size, size_t{1} << 33);
}

TEST_F(WorkingMemoryTest, AmortizesAllocationsForGrowingShapes) {
  for (size_t length = 100; length < 400; ++length) {
    ASSERT_EQ(run(model, Floats(length, 1), &memory), Floats(length, 3));
  }
  EXPECT_LE(allocator->call_count, 8);
  EXPECT_EQ(run(model, Floats(100, 1), &memory), Floats(100, 3));
}

TEST_F(WorkingMemoryTest, ExposesStepTensors) {
  LoadOptions options = make_unoptimized_options();
  options.memory_strategy = make_memory_strategy("no_reuse");
  const Model no_reuse_model = runtime.load(make_arithmetic_graph(), options);
  WorkingMemory no_reuse_memory = no_reuse_model.working_memory();
  const Results results = no_reuse_model.run({{"x", borrow_input(x)}}, {}, {.memory = &no_reuse_memory});

  ASSERT_EQ(no_reuse_memory.step_count(), 3);
  EXPECT_EQ(no_reuse_memory.step(0).outputs.at(0).kind(), HandleKind::planned);
  EXPECT_EQ(read_floats(no_reuse_memory.step(0).outputs.at(0)), (Floats{1, 0, 3}));
  EXPECT_EQ(no_reuse_memory.step_of_node(2).nodes, std::vector<uint32_t>{2});
  EXPECT_EQ(read_floats(no_reuse_memory.step_of_node(2).inputs.at(0)), (Floats{2, 0, 6}));
  EXPECT_EQ(no_reuse_memory.input_slots("x"), (std::vector<Slot>{{0, 0}, {2, 1}}));
  EXPECT_EQ(no_reuse_memory.output_slots(0), (std::vector<Slot>{{2, 0}}));
  EXPECT_EQ(no_reuse_memory.input("x").values<float>().data(), x.data());
  EXPECT_EQ(no_reuse_memory.output("y").host_address(), results.at("y").host_address());
  EXPECT_ERROR(invalid_argument, "no step 3", no_reuse_memory.step(3));
  EXPECT_ERROR(invalid_argument, "no node 3", no_reuse_memory.step_of_node(3));
  EXPECT_ERROR(invalid_argument, "no output", no_reuse_memory.output_slots("x"));

  run(no_reuse_model, x, &no_reuse_memory);
  EXPECT_FALSE(no_reuse_memory.output("y").has_memory()) << "the results of the last run were destroyed";
}

TEST_F(WorkingMemoryTest, RejectsOtherModelAndMovedFromMemory) {
  EXPECT_ERROR(invalid_argument, "another model", run(runtime.load(make_arithmetic_graph()), x, &memory));
  WorkingMemory moved = std::move(memory);
  EXPECT_ERROR(invalid_state, "moved from", run(model, x, &memory));
  EXPECT_EQ(run(model, x, &moved), expected);
}

/// An output allocator that invokes `callback` during a run.
struct CallbackAllocator : OutputAllocator {
  std::function<void()> callback;
  Floats values = Floats(3);
  void* allocate(size_t /*position*/, const TensorType& /*type*/) override {
    callback();
    return values.data();
  }
};

TEST_F(WorkingMemoryTest, RejectsReentrantUse) {
  CallbackAllocator callback_allocator;
  callback_allocator.callback = [&] {
    EXPECT_ERROR(invalid_state, "is in use", run(model, x, &memory));
    EXPECT_ERROR(invalid_state, "is in use", memory.free());
  };
  model.run({{"x", borrow_input(x)}}, {}, {.memory = &memory, .allocator = &callback_allocator});
  EXPECT_EQ(callback_allocator.values, expected);
}

TEST_F(WorkingMemoryTest, SharesArenaBetweenSequentialRuns) {
  const Arena arena;
  const Model other = runtime.load(make_classifier_graph(), make_unoptimized_options());
  WorkingMemory first = model.working_memory(arena);
  WorkingMemory second = other.working_memory(arena);
  const Floats pixels = make_sine_wave(48);
  const Floats scores = run(other, borrow_input(pixels, {1, 3, 4, 4}));
  for (int iteration = 0; iteration < 2; ++iteration) {
    EXPECT_EQ(run(model, x, &first), expected);
    EXPECT_EQ(run(other, borrow_input(pixels, {1, 3, 4, 4}), &second), scores);
  }
  EXPECT_EQ(arena.nbytes(), other.describe_program({{"x", {1, 3, 4, 4}}}).arenas.at(0).size);

  CallbackAllocator callback_allocator;
  callback_allocator.callback = [&] {
    EXPECT_ERROR(invalid_state, "arena is in use", run(other, borrow_input(pixels, {1, 3, 4, 4}), &second));
  };
  model.run({{"x", borrow_input(x)}}, {}, {.memory = &first, .allocator = &callback_allocator});
  EXPECT_EQ(callback_allocator.values, expected);
}

TEST_F(WorkingMemoryTest, RunsInCallerOwnedArena) {
  alignas(64) std::array<float, 64> bytes{};
  EXPECT_ERROR(invalid_argument, "multiple of 64", Arena(std::as_writable_bytes(std::span(bytes).subspan(1))));
  WorkingMemory arena_memory = model.working_memory(Arena(std::as_writable_bytes(std::span(bytes))));
  EXPECT_ERROR(resource_exhausted, "has 256 bytes, but these input shapes require 512",
               run(model, Floats(64), &arena_memory));
  EXPECT_ERROR(invalid_argument, "overlaps the working memory's arena",
               run(model, ConstTensorHandle::borrow({3}, std::span(bytes).first(3)), &arena_memory));
  EXPECT_EQ(run(model, x, &arena_memory), expected);
  EXPECT_NE(bytes, decltype(bytes){});
  EXPECT_EQ(allocator->call_count, 0);
}

TEST_F(WorkingMemoryTest, KeepsIndependentState) {
  const Model accumulator = runtime.load(make_accumulator_graph());
  ASSERT_TRUE(accumulator.has_state());
  WorkingMemory a = accumulator.working_memory();
  WorkingMemory b = accumulator.working_memory();
  const Floats increment{1, 2};
  EXPECT_EQ(run(accumulator, increment, &a), (Floats{1, 2}));
  EXPECT_EQ(run(accumulator, increment, &a), (Floats{2, 4}));
  EXPECT_EQ(run(accumulator, increment, &b), (Floats{1, 2}));
  a.free();
  EXPECT_EQ(run(accumulator, increment, &a), (Floats{3, 6}));
  a.reset();
  EXPECT_EQ(run(accumulator, increment, &a), (Floats{1, 2}));
  EXPECT_EQ(run(accumulator, increment), (Floats{1, 2}));
  EXPECT_EQ(run(accumulator, increment), (Floats{2, 4}));
}

TEST_F(WorkingMemoryTest, CancelledRunLeavesStateUnchanged) {
  const Model accumulator = runtime.load(make_accumulator_graph());
  const Floats increment{1, 2};
  run(accumulator, increment);
  std::atomic<bool> cancel = false;
  CallbackAllocator callback_allocator;
  callback_allocator.callback = [&] { cancel = true; };
  EXPECT_ERROR(
      cancelled, "cancelled",
      accumulator.run({{"x", borrow_input(increment)}}, {}, {.allocator = &callback_allocator, .cancel = &cancel}));
  EXPECT_ERROR(cancelled, "deadline",
               accumulator.run({{"x", borrow_input(increment)}}, {}, {.deadline = std::chrono::steady_clock::now()}));
  EXPECT_ERROR(cancelled, "cancelled",
               accumulator.run({{"x", borrow_input(increment)}}, {}, {.should_stop = [] { return true; }}));
  EXPECT_EQ(run(accumulator, increment), (Floats{2, 4}));
}

TEST_F(WorkingMemoryTest, DeadlineInterruptsWaitForDefaultState) {
  const Model accumulator = runtime.load(make_accumulator_graph());
  const Floats increment{1, 2};
  CallbackAllocator callback_allocator;
  callback_allocator.callback = [&] {
    const std::jthread waiting_thread([&] {
      EXPECT_ERROR(
          cancelled, "deadline",
          accumulator.run({{"x", borrow_input(increment)}}, {}, {.deadline = std::chrono::steady_clock::now()}));
    });
  };
  accumulator.run({{"x", borrow_input(increment)}}, {}, {.allocator = &callback_allocator});
  EXPECT_EQ(run(accumulator, increment), (Floats{2, 4}));
}

}  // namespace
}  // namespace intarsia::test
