#include <thread>

#include "expect_error.h"
#include "small_models.h"

namespace intarsia::test {
namespace {

void run_on_eight_threads(const std::function<void(int)>& function) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) threads.emplace_back(function, i);
}

TEST(Threads, ConcurrentRunsAreBitExact) {
  constexpr int model_count = 3;
  constexpr int size_count = 5;
  const Floats pixels = make_sine_wave(3 * 32 * 32);
  const auto make_image = [&](int size) { return borrow_input(pixels, {1, 3, 8 + 6 * size, 32 - size}); };
  for (const int threads : {1, 2}) {
    const Runtime runtime({.threads = threads});
    std::vector<Model> shared;
    std::vector<Floats> expected;
    for (int model = 0; model < model_count; ++model) {
      // A separate model computes the expected outputs, so that the threads race to build every program.
      const Model serial = runtime.load(make_classifier_graph(model));
      for (int size = 0; size < size_count; ++size) expected.push_back(run(serial, make_image(size)));
      shared.push_back(runtime.load(make_classifier_graph(model)));
    }
    run_on_eight_threads([&](int thread) {
      for (int pass = 0; pass < model_count; ++pass) {
        const int model = pass == 0 ? 0 : (thread + pass) % model_count;
        WorkingMemory memory = shared[model].working_memory();
        for (int iteration = 0; iteration < 2 * size_count; ++iteration) {
          const int size = (thread + iteration) % size_count;
          EXPECT_EQ(run(shared[model], make_image(size), &memory), expected[model * size_count + size]);
          EXPECT_EQ(run(shared[model], make_image(size)), expected[model * size_count + size]);
        }
      }
    });
  }
}

TEST(Threads, ProgramEvictionIsSafeDuringRuns) {
  const Model model = Runtime({.threads = 1}).load(make_arithmetic_graph());
  run_on_eight_threads([&](int thread) {
    for (size_t i = 0; i < 150; ++i) {
      const size_t length = 1 + (i * 7 + thread * 50) % 400;
      EXPECT_EQ(run(model, Floats(length, 1)), Floats(length, 3));
    }
  });
}

TEST(Threads, SerializesRunsOnDefaultState) {
  const Model model = Runtime({.threads = 1}).load(make_accumulator_graph());
  run_on_eight_threads([&](int /*thread*/) {
    for (int i = 0; i < 50; ++i) run(model, Floats{1, 2});
  });
  EXPECT_EQ(run(model, Floats{0, 0}), (Floats{400, 800}));
}

TEST(Threads, RejectsConcurrentUseOfWorkingMemory) {
  const Model model = Runtime({.threads = 1}).load(make_accumulator_graph());
  WorkingMemory memory = model.working_memory();
  std::atomic<int> success_count = 0;
  run_on_eight_threads([&](int /*thread*/) {
    for (int i = 0; i < 100; ++i) {
      try {
        run(model, Floats{1, 0}, &memory);
        ++success_count;
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::invalid_state);
      }
    }
  });
  EXPECT_EQ(run(model, Floats{0, 0}, &memory)[0], success_count);
}

}  // namespace
}  // namespace intarsia::test
