#include "runtime/compile/arena_plan.h"

#include <algorithm>
#include <ranges>

#include "intarsia/memory_strategy.h"

namespace intarsia::runtime {

void plan_arenas(Stage& stage, std::span<const MemoryDomain> domains, const Environment& environment) {
  for (uint32_t step = 0; step < stage.step_info.size(); ++step) {
    for_each_buffer(stage.step_info[step], [&](BufferId id) {
      Buffer& buffer = stage.buffers[id];
      if (buffer.end_step == 0) buffer.first_step = step;
      buffer.end_step = step + 1;
    });
  }

  // An import aliases the owner buffer, so that buffer needs the import's lifetime and the importer's alignment.
  std::vector<size_t> alignments(stage.buffers.size(), 1);
  for (const Transfer& transfer : stage.transfers) {
    if (stage.buffers[transfer.backend_buffer].kind != Buffer::Kind::imported) continue;
    Buffer& owner_buffer = stage.buffers[transfer.owner_buffer];
    owner_buffer.end_step = std::max(owner_buffer.end_step, stage.buffers[transfer.backend_buffer].end_step);
    const size_t import_alignment = environment.backends()[transfer.backend].importer->traits().import_alignment;
    alignments[transfer.owner_buffer] = std::max(alignments[transfer.owner_buffer], import_alignment);
  }

  std::vector<MemBlock> blocks;
  for (uint32_t domain = 0; domain < domains.size(); ++domain) {
    const size_t alignment = domains[domain].factory->traits().alignment;
    blocks.clear();
    for (BufferId id = 0; id < stage.buffers.size(); ++id) {
      const Buffer& buffer = stage.buffers[id];
      if (!buffer.needs_allocation() || buffer.domain != domain) continue;
      blocks.push_back({id, buffer.first_step, buffer.end_step, buffer.bytes, std::max(alignment, alignments[id])});
    }
    if (blocks.empty()) continue;
    const MemoryPlan plan = plan_memory(*domains[domain].strategy, blocks);
    for (const auto& [block, offset] : std::views::zip(blocks, plan.offsets)) stage.buffers[block.id].offset = offset;
    stage.arenas.push_back({domain, plan.size});
  }
}

}  // namespace intarsia::runtime
