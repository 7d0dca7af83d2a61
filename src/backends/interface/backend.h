#pragma once

#include "backends/interface/program_builder.h"

namespace intarsia {

class LimitTracker;
class MemoryStrategy;
class TensorHandleFactoryRegistry;
class PackedWeightCache;

/// A group of nodes that one backend has prepared, with packed weights. Immutable and shared between threads.
class Partition {
 public:
  virtual ~Partition() = default;

  /// Returns whether the partition holds a packed copy of the node's constant `input`. If all consumers have packed a
  /// constant, the model keeps its type and releases its data.
  virtual bool has_packed(const Node& /*node*/, size_t /*input*/) const { return false; }

  /// Adds the steps that compute `nodes` for one set of shapes. `nodes` are the partition's nodes in one stage that
  /// were not constant-folded, in execution order. Called for every new set of shapes, from any thread, so it must be
  /// cheap. The steps may reference the partition, which outlives them.
  virtual void lower(std::span<const ShapedNode> nodes, ProgramBuilder& program) const = 0;
};

/// The load options that affect Backend::prepare.
struct PrepareOptions {
  PackedWeightCache* weight_cache = nullptr;  ///< Null unless packed weights are cached.
  /// "bf16" and "fp16" allow that type for float32 tensors. A backend that does not support it uses float32.
  std::string precision = "fp32";
  std::string cache_dir;
  LimitTracker* limit_tracker = nullptr;  ///< Optional. Accounts for each weight packed in host memory.
};

/// An execution provider: selects the nodes that it supports, and compiles them into steps.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view id() const = 0;

  /// Registers the backend's factories, copy/import factory pairs and memory managers. Called once.
  virtual void register_memory(TensorHandleFactoryRegistry& /*registry*/) const {}
  /// The ids of the factories whose memory the steps can access. The first allocates the arenas. Empty means host
  /// memory.
  virtual std::vector<std::string> factories() const { return {}; }
  /// The strategy for the backend's arenas, unless LoadOptions overrides it. Null selects the default.
  virtual std::shared_ptr<const MemoryStrategy> memory_strategy() const { return nullptr; }
  /// Called once per working memory. Returns null if the backend's steps are synchronous.
  virtual std::unique_ptr<BackendContext> make_context() const { return nullptr; }

  /// Binds the backend's custom operators to enable their shape inference. Called before the optimization passes.
  virtual void bind_custom_ops(Graph& /*graph*/) const {}

  /// Returns why `node` is unsupported, or nullopt if it is supported. Dimensions may still be dynamic.
  virtual std::optional<std::string> get_unsupported_reason(const Node& node) const = 0;

  /// Prepares supported nodes. If this throws, `nodes` fall back to the next backend. The nodes outlive the partition;
  /// borrowed constants and `options.weight_cache` do not.
  virtual std::unique_ptr<Partition> prepare(std::span<const Node* const> nodes,
                                             const PrepareOptions& options) const = 0;
};

}  // namespace intarsia
