#include <random>

#include "expect_error.h"
#include "intarsia/memory_strategy.h"

namespace intarsia {
namespace {

// Blocks 7 and 8 have adjacent offsets, and the lifetime of block 9 is adjacent to both of theirs.
class PlanValidator : public testing::Test {
 protected:
  void validate(BinAxes axes = BinAxes::multi) const { validate_bins(blocks, bins, axes); }

  std::vector<MemBlock> blocks{{7, 0, 2, 16}, {8, 1, 2, 16, 8}, {9, 2, 3, 32}};
  std::vector<MemBin> bins{{{{7, 0, 2, 16, 1, 0}, {8, 1, 2, 16, 8, 16}, {9, 2, 3, 32, 1, 0}}, 32}};
};

TEST_F(PlanValidator, AcceptsAdjacentBlocks) { EXPECT_NO_THROW(validate()); }

TEST_F(PlanValidator, ReportsOverlappingBlocks) {
  bins[0].blocks[1].offset = 8;
  EXPECT_ERROR(backend, "block 7 (16 bytes over steps [0, 2)) at offset 0 overlaps block 8", validate());
}

TEST_F(PlanValidator, RejectsMissingDuplicateOrUnknownBlock) {
  bins.push_back({{blocks[2]}, 32});
  EXPECT_ERROR(backend, "block 9 (32 bytes over steps [2, 3)) is in bin 0, and again in bin 1", validate());
  bins[1].blocks[0].id = 0;
  EXPECT_ERROR(backend, "not an input block", validate());
  bins.pop_back();
  bins[0].blocks.pop_back();
  EXPECT_ERROR(backend, "block 9 (32 bytes over steps [2, 3)) is in no bin", validate());
}

TEST_F(PlanValidator, RejectsModifiedBlock) {
  for (const MemBlock changed : {MemBlock{7, 1, 2, 16}, {7, 0, 1, 16}, {7, 0, 2, 15}, {7, 0, 2, 16, 2}}) {
    bins[0].blocks[0] = changed;
    EXPECT_ERROR(backend, "became block 7", validate());
  }
}

TEST_F(PlanValidator, RejectsInvalidOffset) {
  EXPECT_ERROR(backend, "single-axis", validate(BinAxes::single));
  for (const size_t offset : {size_t{24}, SIZE_MAX - 7}) {
    bins[0].blocks[1].offset = offset;
    EXPECT_ERROR(backend, "not inside bin 0", validate());
  }
  bins[0].size = 64;
  bins[0].blocks[1].offset = 17;
  EXPECT_ERROR(backend, "not a multiple of 8", validate());
}

TEST_F(PlanValidator, RejectsBinSizeOverflow) {
  bins[0].size = SIZE_MAX;
  EXPECT_ERROR(backend, "exceeds 2^62 bytes", validate());
}

TEST_F(PlanValidator, RejectsInvalidInputBlocks) {
  const auto plan_with_third_block = [&](MemBlock block) {
    blocks[2] = block;
    plan_memory(*make_memory_strategy(), blocks);
  };
  EXPECT_ERROR(invalid_argument, "must end after it starts", plan_with_third_block({9, 2, 2, 1}));
  EXPECT_ERROR(invalid_argument, "power of two", plan_with_third_block({9, 2, 3, 1, 0}));
  EXPECT_ERROR(invalid_argument, "two blocks have the id 7", plan_with_third_block({7, 2, 3, 1}));
  EXPECT_ERROR(invalid_argument, "exceeds 2^62 bytes", plan_with_third_block({9, 2, 3, SIZE_MAX}));
}

TEST_F(PlanValidator, ValidatesCustomStrategy) {
  class AllAtZero final : public MemoryStrategy {
    std::string_view name() const override { return "all_at_zero"; }
    BinAxes axes() const override { return BinAxes::single; }
    Packing pack(std::span<const MemBlock> input_blocks, const PlanOptions& /*options*/) const override {
      return {{{{input_blocks.begin(), input_blocks.end()}, 32}}};
    }
  };
  EXPECT_ERROR(backend, "memory strategy \"all_at_zero\": block 7", plan_memory(AllAtZero(), blocks));
  blocks.erase(blocks.begin());
  EXPECT_EQ(plan_memory(AllAtZero(), blocks).size, 32);
}

TEST_F(PlanValidator, MatchesPairwiseOverlapCheck) {
  std::mt19937 random(1);
  int rejected_count = 0;
  constexpr int rounds = 2000;
  for (int round = 0; round < rounds; ++round) {
    blocks.clear();
    bool any_overlap = false;
    for (uint32_t id = 0; id < 6; ++id) {
      const auto start = static_cast<int64_t>(random() % 6);
      const MemBlock a{id, start, start + 1 + static_cast<int64_t>(random() % 3), random() % 5, 1, random() % 16};
      for (const MemBlock& b : blocks) {
        any_overlap |= a.start < b.end && b.start < a.end &&
                       std::max(a.offset, b.offset) < std::min(a.offset + a.size, b.offset + b.size);
      }
      blocks.push_back(a);
    }
    bins = {{blocks, 20}};
    const bool is_rejected = fails_with(ErrorCode::backend, "overlaps", [&] { validate(); });
    ASSERT_EQ(is_rejected, any_overlap) << round;
    rejected_count += is_rejected;
  }
  EXPECT_GT(rejected_count, rounds / 4);
  EXPECT_LT(rejected_count, rounds * 3 / 4);
}

}  // namespace
}  // namespace intarsia
