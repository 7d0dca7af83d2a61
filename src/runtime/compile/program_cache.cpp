#include "runtime/compile/program_cache.h"

namespace intarsia::runtime {

std::shared_ptr<const Stage> ProgramCache::get_or_build(const StageKey& key,
                                                        FunctionRef<std::shared_ptr<const Stage>()> build) {
  const uint64_t hash = hash_stage_key(key);
  {
    const std::lock_guard lock(mutex_);
    if (const Entry* found = stages_.find(key, hash)) return found->stage;
  }
  auto entry = std::make_unique<Entry>(Entry{build()});  // Receives the evicted entry, which is freed after unlocking.
  const std::lock_guard lock(mutex_);
  if (const Entry* found = stages_.find(key, hash)) return found->stage;
  return stages_.insert(entry, hash).stage;
}

}  // namespace intarsia::runtime
