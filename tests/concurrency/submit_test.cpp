#include <algorithm>
#include <array>
#include <latch>
#include <thread>

#include "expect_error.h"
#include "small_models.h"

namespace intarsia::test {
namespace {

/// Uses one worker, which `block_worker` occupies so that requests accumulate in the queue.
class Submit : public testing::Test {
 protected:
  static constexpr size_t capacity = 32;
  const Floats x{1, -2, 3};
  const Floats expected{3, -2, 9};
  std::latch started{1};
  std::latch released{1};
  std::string order;
  const Runtime runtime{{.threads = 1, .async_workers = 1, .queue_capacity = capacity}};
  const Model model = runtime.load(make_arithmetic_graph());

  Future submit(SubmitOptions options = {}) { return model.submit({{"x", borrow_input(x)}}, {}, std::move(options)); }

  Future submit_with_tag(char tag, Priority priority) {
    return submit({.priority = priority, .on_done = [this, tag](Completion&) { order += tag; }});
  }

  Future block_worker() {
    Future future = submit({.on_start = [this] {
      started.count_down();
      released.wait();
      return true;
    }});
    started.wait();
    return future;
  }

  void release_and_drain() {
    released.count_down();
    runtime.drain();
  }
};

TEST_F(Submit, ReturnsResultsAndTimestamps) {
  const auto before = std::chrono::steady_clock::now();
  Floats callback_output;
  const Future future =
      submit({.on_done = [&](Completion& done) { callback_output = read_floats(done.results.at("y")); }});
  EXPECT_EQ(read_floats(future.get().at("y")), expected);
  EXPECT_TRUE(future.is_ready());
  EXPECT_EQ(callback_output, expected);
  EXPECT_LE(before, future.wait().start);
  EXPECT_LE(future.wait().start, future.wait().end);
}

TEST_F(Submit, RetainsBindingArguments) {
  block_worker();
  Floats y(3);
  const Future future = model.submit({{std::string("x"), borrow_input(x).clone()}},
                                     {{std::string("y"), {DataType::float32, Shape{3}, y.data()}}});
  release_and_drain();
  EXPECT_TRUE(future.get().empty());
  EXPECT_EQ(y, expected);
}

TEST_F(Submit, RunsInPriorityOrder) {
  block_worker();
  submit_with_tag('l', Priority::low);
  submit_with_tag('n', Priority::normal);
  submit_with_tag('h', Priority::high);
  submit_with_tag('N', Priority::normal);
  release_and_drain();
  EXPECT_EQ(order, "hnNl");
}

TEST_F(Submit, DoesNotStarveLowPriorities) {
  block_worker();
  submit_with_tag('l', Priority::low);
  submit_with_tag('n', Priority::normal);
  for (int i = 0; i < 20; ++i) submit_with_tag('h', Priority::high);
  release_and_drain();
  EXPECT_LT(order.find('l'), 10);
  EXPECT_LT(order.find('n'), 10);
}

TEST_F(Submit, EnforcesQueueCapacity) {
  block_worker();
  for (size_t i = 0; i < capacity; ++i) submit();
  EXPECT_ERROR(resource_exhausted, "32 requests are waiting", submit({.wait_for_room = false}));
  const std::jthread blocked_thread([&] { EXPECT_EQ(read_floats(submit().get().at("y")), expected); });
  release_and_drain();
}

TEST_F(Submit, CancelsOnlyQueuedRequests) {
  const Future running = block_worker();
  const Future first = submit_with_tag('c', Priority::normal);
  const Future second = submit();
  EXPECT_FALSE(running.cancel());
  EXPECT_TRUE(first.cancel());
  EXPECT_FALSE(first.cancel());
  EXPECT_EQ(order, "c");
  EXPECT_ERROR(cancelled, "before it started", first.get());
  release_and_drain();
  EXPECT_EQ(read_floats(second.get().at("y")), expected);
  EXPECT_ERROR(cancelled, "before it started", submit({.on_start = [] { return false; }}).get());
}

TEST_F(Submit, PropagatesErrorOnlyToFailedFuture) {
  const Future valid = submit({.on_done = [](Completion&) { throw std::runtime_error("dropped"); }});
  const Future invalid = model.submit({{"z", borrow_input(x)}});
  const Future later = submit({.on_done = [&](Completion&) { EXPECT_ERROR(invalid_state, "drain", runtime.drain()); }});
  EXPECT_ERROR(invalid_argument, R"(no input "z")", invalid.get());
  EXPECT_EQ(read_floats(valid.get().at("y")), expected);
  EXPECT_EQ(read_floats(later.get().at("y")), expected);
}

TEST(Streams, PreserveOrderRegardlessOfPriority) {
  const Model model = Runtime({.threads = 1, .async_workers = 4}).load(make_accumulator_graph());
  WorkingMemory memory = model.working_memory();
  const Floats one{1, 1};
  std::array<WorkingMemory*, 2> streams{&memory, nullptr};
  std::array<std::vector<Future>, 2> futures;
  for (int i = 0; i < 120; ++i) {
    const SubmitOptions options{.run = {.memory = streams[i % 2]}, .priority = static_cast<Priority>(i % 3)};
    const Future future = model.submit({{"x", borrow_input(one)}}, {}, options);
    if (i % 7 != 0 || !future.cancel()) futures[i % 2].push_back(future);
  }
  for (const std::vector<Future>& stream : futures) {
    for (size_t i = 0; i < stream.size(); ++i) EXPECT_EQ(read_floats(stream[i].get().at("y"))[0], i + 1);
  }
}

TEST(Destruction, DrainsQueueInAnyOrder) {
  const Floats x{1, -2, 3};
  std::array<int, 4> order{0, 1, 2, 3};
  do {
    std::optional<Runtime> runtime(RuntimeOptions{.threads = 2});
    std::optional<Model> model = runtime->load(make_arithmetic_graph());
    std::optional<WorkingMemory> memory = model->working_memory();
    std::vector<Future> futures;
    std::atomic<int> correct_count = 0;
    const auto check = [&](Completion& done) {
      correct_count += read_floats(done.results.at("y")) == Floats{3, -2, 9};
    };
    for (int i = 0; i < 16; ++i) {
      const RunOptions options{.memory = i % 2 == 0 ? &*memory : nullptr};
      futures.push_back(model->submit({{"x", borrow_input(x)}}, {}, {.run = options, .on_done = check}));
    }
    for (const int next : order) {
      if (next == 0) runtime.reset();
      if (next == 1) model.reset();
      if (next == 2) memory.reset();
      if (next == 3) futures.clear();
    }
    EXPECT_EQ(correct_count, 16);
  } while (std::ranges::next_permutation(order).found);
}

TEST(Destruction, IsSafeOnWorkerThread) {
  const Floats x{1, -2, 3};
  const auto released = std::make_shared<std::latch>(1);
  std::optional<Model> model = Runtime({.threads = 2, .async_workers = 1}).load(make_arithmetic_graph());
  model->submit({{"x", borrow_input(x)}}, {},
                {.on_done = [retained = *model, released](Completion&) { released->wait(); }});
  const Future queued = model->submit({{"x", borrow_input(x)}});
  model.reset();
  released->count_down();
  EXPECT_EQ(read_floats(queued.get().at("y")), (Floats{3, -2, 9}));
}

}  // namespace
}  // namespace intarsia::test
