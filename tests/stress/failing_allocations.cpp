// For each model file argument, injects a failure into each allocation of load, describe and the first run, one at a
// time. Each failure must throw Error without leaking, and the same objects must then produce the expected outputs.
#include <cstdio>

#include "any_inputs.h"
#include "runtime/allocation_counter.h"

namespace intarsia::test {
namespace {

constexpr Limits small_limits{.memory = 1 << 20};

bool is_bit_exact(const Results& a, const Results& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.second.type() == y.second.type() && std::ranges::equal(x.second.bytes(), y.second.bytes());
  });
}

class AllocationFailureSweep {
 public:
  /// Throws if the model does not run without fault injection.
  AllocationFailureSweep(const Runtime& runtime, std::string path)
      : runtime_(runtime), path_(std::move(path)), inputs_(load(), small_limits.memory), expected_(run(load())) {
    is_nondeterministic_ = !is_bit_exact(run(load()), expected_);
  }

  /// Returns the allocation count. Throws std::logic_error if a failure is mishandled.
  int64_t fail_each_allocation() const {
    for (int64_t allocation_index = 0;; ++allocation_index) {
      const int64_t before = allocated_bytes;
      const bool has_failed = run_with_failure(allocation_index);
      if (allocated_bytes != before) throw_sweep_error(allocation_index, "memory was leaked");
      if (!has_failed) return allocation_index;
    }
  }

 private:
  Model load() const { return runtime_.load(path_, options_); }

  Results run(const Model& model) const {
    return model.run(inputs_.bindings, {}, {.deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10)});
  }

  bool run_with_failure(int64_t allocation_index) const {
    std::optional<Model> model;
    std::optional<Results> results;
    bool has_failed = false;
    {
      const FailingAllocation failure(allocation_index);
      try {
        model = load();
        model->describe();
        results = run(*model);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::resource_exhausted) throw_sweep_error(allocation_index, error.what());
      } catch (const std::bad_alloc&) {
        throw_sweep_error(allocation_index, "std::bad_alloc escaped the API");
      }
      has_failed = FailingAllocation::was_triggered();
    }
    if (!has_failed && !results) throw_sweep_error(allocation_index, "the run failed without an injected failure");
    if (model && !results) results = run(*model);
    if (results && !is_nondeterministic_ && !is_bit_exact(*results, expected_)) {
      throw_sweep_error(allocation_index, "the outputs differ from the expected outputs");
    }
    return has_failed;
  }

  [[noreturn]] static void throw_sweep_error(int64_t allocation_index, const std::string& reason) {
    throw std::logic_error("when allocation " + std::to_string(allocation_index) + " fails: " + reason);
  }

  const Runtime& runtime_;
  std::string path_;
  LoadOptions options_{.limits = small_limits};
  ZeroInputs inputs_;
  Results expected_;
  bool is_nondeterministic_ = false;
};

}  // namespace
}  // namespace intarsia::test

int main(int argc, char** argv) try {
  const intarsia::Runtime runtime({.threads = 1});
  long long injected_count = 0;
  int passed_count = 0;
  int failed_count = 0;
  for (const char* path : std::span(argv, argc).subspan(1)) {
    std::optional<intarsia::test::AllocationFailureSweep> sweep;
    try {
      injected_count += sweep.emplace(runtime, path).fail_each_allocation();
      ++passed_count;
    } catch (const std::exception& error) {
      if (!sweep) continue;
      std::printf("%s: %s\n", path, error.what());
      ++failed_count;
    }
  }
  std::printf("%d of %d models ran on zero inputs and recovered from %lld allocation failures; %d did not recover\n",
              passed_count, argc - 1, injected_count, failed_count);
  return failed_count > 0 || passed_count == 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
