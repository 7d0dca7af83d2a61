#include <algorithm>
#include <numeric>
#include <random>

#include "expect_error.h"
#include "intarsia/memory_strategy.h"

namespace intarsia {
namespace {

using Blocks = std::vector<MemBlock>;

constexpr uint64_t large_step_limit = 2'000'000'000;

bool lifetimes_overlap(const MemBlock& a, const MemBlock& b) { return a.start < b.end && b.start < a.end; }
size_t align_up(size_t value, size_t alignment) { return (value + alignment - 1) / alignment * alignment; }

Blocks make_random_blocks(std::mt19937& random, size_t count, int64_t steps, size_t max_size, int alignment_count) {
  Blocks blocks;
  for (uint32_t id = 0; id < count; ++id) {
    const auto start = static_cast<int64_t>(random() % steps) - 2;
    const auto length = static_cast<int64_t>(random() % 4 == 0 ? random() % steps : random() % 3);
    blocks.push_back(
        {1000 - 3 * id, start, start + 1 + length, random() % (max_size + 1), size_t{1} << random() % alignment_count});
  }
  return blocks;
}

// Exactly `load` bytes are live at every step. Unlike most problems, many of these cannot reach their lower bound.
Blocks make_constant_load_blocks(std::mt19937& random, size_t count, size_t load) {
  Blocks blocks;
  size_t free_bytes = load;
  for (int64_t step = 0; blocks.size() < count; ++step) {
    for (MemBlock& block : blocks) {
      if (block.end != step) continue;
      free_bytes += random() % 2 == 0 ? (++block.end, 0) : block.size;
    }
    for (; free_bytes > 0 && blocks.size() < count; free_bytes -= blocks.back().size) {
      blocks.push_back(
          {static_cast<uint32_t>(blocks.size()), step, step + 1, 1 + random() % std::min(free_bytes, load / 2)});
    }
  }
  return blocks;
}

// Tries every order, placing each block directly above all earlier ones whose lifetimes overlap. Some order is optimal.
void search_all_orders(Blocks& blocks, size_t placed, size_t height, size_t& best) {
  if (height >= best) return;
  if (placed == blocks.size()) best = height;
  for (size_t next = placed; next < blocks.size(); ++next) {
    std::swap(blocks[placed], blocks[next]);
    MemBlock& block = blocks[placed];
    block.offset = 0;
    for (const MemBlock& below : std::span(blocks).first(placed)) {
      if (lifetimes_overlap(block, below))
        block.offset = std::max(block.offset, align_up(below.offset + below.size, block.alignment));
    }
    const bool is_in_order =
        placed == 0 || std::pair(blocks[placed - 1].offset, blocks[placed - 1].id) < std::pair(block.offset, block.id);
    if (is_in_order) search_all_orders(blocks, placed + 1, std::max(height, block.offset + block.size), best);
    std::swap(blocks[placed], blocks[next]);
  }
}

size_t compute_optimal_size(Blocks blocks) {
  std::erase_if(blocks, [](const MemBlock& block) { return block.size == 0; });
  size_t best = SIZE_MAX;
  search_all_orders(blocks, 0, 0, best);
  size_t min_alignment = 1 << 20;
  for (const MemBlock& block : blocks) min_alignment = std::min(min_alignment, block.alignment);
  return align_up(best, min_alignment);
}

// Checks every pair of blocks, independently of the validator.
void expect_valid_plan(const Blocks& blocks, const MemoryPlan& plan) {
  size_t peak = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    ASSERT_EQ(plan.offsets[i] % blocks[i].alignment, 0);
    ASSERT_LE(plan.offsets[i] + blocks[i].size, plan.size);
    size_t live_bytes = 0;
    for (size_t j = 0; j < blocks.size(); ++j) {
      if (blocks[j].start <= blocks[i].start && blocks[i].start < blocks[j].end) live_bytes += blocks[j].size;
      const bool addresses_overlap = std::max(plan.offsets[i], plan.offsets[j]) <
                                     std::min(plan.offsets[i] + blocks[i].size, plan.offsets[j] + blocks[j].size);
      ASSERT_FALSE(i != j && lifetimes_overlap(blocks[i], blocks[j]) && addresses_overlap);
    }
    peak = std::max(peak, live_bytes);
  }
  ASSERT_EQ(plan.lower_bound, peak);
}

MemoryPlan plan_with_strategy(std::string_view name, const Blocks& blocks, const PlanOptions& options = {}) {
  return plan_memory(*make_memory_strategy(name), blocks, options);
}

TEST(Strategies, AllProduceValidPlans) {
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    const size_t max_size = round % 3 == 0 ? UINT32_MAX : 40;
    const Blocks blocks =
        make_random_blocks(random, round % 60, 1 + round % 37 * (round % 5 == 0 ? 1000 : 1), max_size, 1 + round % 7);
    for (const std::string_view name : memory_strategy_names()) {
      SCOPED_TRACE(std::string(name) + " in round " + std::to_string(round));
      expect_valid_plan(blocks, plan_with_strategy(name, blocks));
    }
    EXPECT_LE(plan_with_strategy("search", blocks).size, plan_with_strategy("greedy", blocks).size);
  }
}

TEST(Strategies, DifferInMemoryReuse) {
  const Blocks blocks{{0, 0, 1, 100}, {1, 1, 2, 60}, {2, 1, 2, 40}};
  EXPECT_EQ(plan_with_strategy("no_reuse", blocks).size, 200);
  EXPECT_EQ(plan_with_strategy("single_axis", blocks).size, 140);
  EXPECT_EQ(plan_with_strategy("greedy", blocks).size, 100);
  EXPECT_FALSE(plan_with_strategy("single_axis", blocks).is_optimal());
  EXPECT_TRUE(plan_with_strategy("greedy", blocks).is_optimal());
  EXPECT_ERROR(invalid_argument, "no_reuse, single_axis, greedy, search", make_memory_strategy("best"));
}

TEST(Strategies, AcceptExtremeStepsAndSizes) {
  const Blocks blocks{{0, INT64_MIN, 0, size_t{1} << 59}, {1, -1, INT64_MAX, 1}, {2, 0, 1, size_t{3} << 59, 1 << 30}};
  for (const std::string_view name : memory_strategy_names())
    expect_valid_plan(blocks, plan_with_strategy(name, blocks));
}

TEST(SearchStrategy, MatchesBruteForce) {
  std::mt19937 random(2);
  int above_bound_count = 0;
  for (int round = 0; round < 600; ++round) {
    SCOPED_TRACE(round);
    Blocks blocks = round % 2 == 0 ? make_random_blocks(random, 7, 5, 9, 1 + round % 3)
                                   : make_constant_load_blocks(random, 9, 4 + round % 9);
    if (round % 4 == 1) blocks[random() % blocks.size()].alignment = 4;
    const size_t best = compute_optimal_size(blocks);
    const MemoryPlan plan = plan_with_strategy("search", blocks, {.max_steps = large_step_limit});
    ASSERT_EQ(plan.size, best);
    ASSERT_TRUE(plan.is_optimal());
    above_bound_count += best > plan.lower_bound;

    ASSERT_LE(plan_with_strategy("search", blocks, {best, large_step_limit}).size, best);
    if (best > 0) {
      ASSERT_GE(plan_with_strategy("search", blocks, {best - 1, large_step_limit}).proven_bound, best);
    }
  }
  EXPECT_GT(above_bound_count, 50);
}

// Recursively splits a lifetime x size rectangle into blocks, which therefore have a packing without gaps.
void split_rectangle(std::mt19937& random, int64_t start, int64_t end, size_t size, int depth, Blocks& blocks) {
  if (depth == 0 || end - start < 2 || size < 2) {
    blocks.push_back({static_cast<uint32_t>(blocks.size()), start, end, size});
  } else if (random() % 2 == 0) {
    const auto middle = start + 1 + static_cast<int64_t>(random() % (end - start - 1));
    split_rectangle(random, start, middle, size, depth - 1, blocks);
    split_rectangle(random, middle, end, size, depth - 1, blocks);
  } else {
    const size_t part = 1 + random() % (size - 1);
    split_rectangle(random, start, end, part, depth - 1, blocks);
    split_rectangle(random, start, end, size - part, depth - 1, blocks);
  }
}

Blocks make_perfect_packing_blocks(uint32_t seed) {
  std::mt19937 random(seed);
  Blocks blocks;
  split_rectangle(random, 0, 1000, 1000, 7, blocks);
  return blocks;
}

TEST(SearchStrategy, FindsPerfectPacking) {
  int greedy_suboptimal_count = 0;
  for (uint32_t seed = 0; seed < 30; ++seed) {
    const Blocks blocks = make_perfect_packing_blocks(seed);
    EXPECT_EQ(plan_with_strategy("search", blocks, {.max_steps = large_step_limit}).size, 1000) << seed;
    greedy_suboptimal_count += plan_with_strategy("greedy", blocks).size > 1000;
  }
  EXPECT_GT(greedy_suboptimal_count, 20);
}

TEST(SearchStrategy, RespectsMaxStepsAndIsDeterministic) {
  std::mt19937 random(3);
  const Blocks blocks = make_constant_load_blocks(random, 400, 1000);
  EXPECT_EQ(plan_with_strategy("search", blocks, {.max_steps = 0}).offsets,
            plan_with_strategy("greedy", blocks).offsets);
  for (const uint64_t steps : {100'000, 3'000'000}) {
    const MemoryPlan plan = plan_with_strategy("search", blocks, {.max_steps = steps});
    EXPECT_GT(plan.steps, 0);
    EXPECT_LT(plan.steps, steps * 1.1);
    EXPECT_EQ(plan.offsets, plan_with_strategy("search", blocks, {.max_steps = steps}).offsets);
  }
}

TEST(SearchStrategy, StopsWhenPlanFitsCapacity) {
  const Blocks blocks = make_perfect_packing_blocks(1);
  const MemoryPlan greedy = plan_with_strategy("greedy", blocks);
  ASSERT_FALSE(greedy.is_optimal());
  const MemoryPlan plan = plan_with_strategy("search", blocks, {greedy.size, large_step_limit});
  EXPECT_EQ(plan.steps, 0);
  EXPECT_FALSE(plan.is_optimal());
}

}  // namespace
}  // namespace intarsia
