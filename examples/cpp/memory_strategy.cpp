// Plans a model's arena with a custom strategy, and compares it with the built-in ones: memory_strategy MODEL
#include <intarsia/intarsia.h>

#include <algorithm>
#include <cstdio>

// First fit, like `malloc`: in order of start time, each block gets the lowest gap between the live blocks.
class FirstFit final : public intarsia::MemoryStrategy {
 public:
  std::string_view name() const override { return "first_fit"; }
  intarsia::BinAxes axes() const override { return intarsia::BinAxes::multi; }

  // Intarsia validates the result, so a bug here causes an error that names the blocks, never a wrong output.
  intarsia::Packing pack(std::span<const intarsia::MemBlock> blocks, const intarsia::PlanOptions&) const override {
    using intarsia::MemBlock;
    intarsia::MemBin bin{{blocks.begin(), blocks.end()}};
    std::ranges::sort(bin.blocks, {}, &MemBlock::start);
    std::vector<MemBlock> live_blocks;  // Sorted by offset.
    for (MemBlock& block : bin.blocks) {
      std::erase_if(live_blocks, [&](const MemBlock& other) { return other.end <= block.start; });
      block.offset = 0;
      auto next = live_blocks.begin();
      for (; next != live_blocks.end() && next->offset < block.offset + block.size; ++next) {
        block.offset = (next->offset + next->size + block.alignment - 1) / block.alignment * block.alignment;
      }
      live_blocks.insert(next, block);
      bin.size = std::max(bin.size, block.offset + block.size);
    }
    return {.bins = {bin}};
  }
};

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: memory_strategy MODEL, whose inputs have static shapes");
  const intarsia::Runtime runtime;
  const std::shared_ptr<const intarsia::MemoryStrategy> strategies[] = {
      intarsia::make_memory_strategy("no_reuse"), std::make_shared<FirstFit>(), intarsia::make_memory_strategy()};
  for (const auto& strategy : strategies) {
    const intarsia::Model model = runtime.load(argv[1], {.memory_strategy = strategy});
    for (const intarsia::ArenaDescription& arena : model.describe_program().arenas) {
      std::printf("%s: %zu blocks in %zu bytes\n", arena.strategy.c_str(), arena.blocks.size(), arena.size);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
