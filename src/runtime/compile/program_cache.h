#pragma once

#include <mutex>

#include "runtime/compile/stage.h"

namespace intarsia::runtime {

/// An LRU cache of entries, looked up by StageKey. `Entry` must have a member `stage`.
template <typename Entry>
class StageLruCache {
 public:
  explicit StageLruCache(size_t capacity) : capacity_(capacity) {}

  Entry* find(const StageKey& key, uint64_t hash) {
    for (size_t i = 0; i < tags_.size(); ++i) {
      if (tags_[i].hash != hash || entries_[i]->stage->key != key) continue;
      tags_[i].last_use = ++clock_;
      return entries_[i].get();
    }
    return nullptr;
  }

  /// Moves `entry` into the cache. On return, `entry` holds the evicted entry, if any.
  Entry& insert(std::unique_ptr<Entry>& entry, uint64_t hash) {
    size_t index = 0;
    if (tags_.size() < capacity_) {
      index = tags_.size();
      entries_.resize(index + 1);
      tags_.emplace_back();
    } else {
      for (size_t i = 1; i < tags_.size(); ++i) index = tags_[i].last_use < tags_[index].last_use ? i : index;
    }
    tags_[index] = {hash, ++clock_};
    entries_[index].swap(entry);
    return *entries_[index];
  }

  std::span<const std::unique_ptr<Entry>> entries() const { return {entries_.data(), tags_.size()}; }

  void clear() {
    tags_.clear();
    entries_.clear();
  }

 private:
  struct Tag {
    uint64_t hash;
    uint64_t last_use;
  };

  size_t capacity_;
  uint64_t clock_ = 0;
  std::vector<Tag> tags_;
  std::vector<std::unique_ptr<Entry>> entries_;
};

/// A model's cache of execution plans, keyed by input shapes: its most recently used stages. Thread-safe.
class ProgramCache {
 public:
  static constexpr size_t capacity = 256;

  /// Calls `build` on a cache miss, without holding the lock.
  std::shared_ptr<const Stage> get_or_build(const StageKey& key, FunctionRef<std::shared_ptr<const Stage>()> build);

 private:
  struct Entry {
    std::shared_ptr<const Stage> stage;
  };

  std::mutex mutex_;
  StageLruCache<Entry> stages_{capacity};
};

}  // namespace intarsia::runtime
