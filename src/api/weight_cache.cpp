#include "api/weight_cache.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/compile/compiled_model.h"

namespace intarsia {
namespace {

/// Adds every option that affects the graph or its partitioning, except `backends`, which is added once resolved.
void add_options_to_key(Digest& key, const LoadOptions& options) {
  // The structured bindings stop compiling when a field is added. Add it to the key, unless it cannot affect packed
  // weights: arena planning follows packing, and the other limits can only reject a model.
  const auto& [backends, precision, memory_strategy, backend_memory_strategies, signature, optimize, extra_outputs,
               output_every_node, memory_limit, bands, cache_dir, limits, disabled_passes, pass_logger] = options;
  const auto& [max_nesting, max_nodes, max_rank, max_memory, max_generated] = limits;
  key.add(precision).add(signature).add(optimize).add(output_every_node).add(max_memory).add(extra_outputs.size());
  for (const std::string& name : extra_outputs) key.add(name);
  for (const std::string_view name : get_pass_names()) key.add(std::ranges::contains(disabled_passes, name));
}

}  // namespace

PackedWeightCache open_weight_cache(Digest content, const LoadOptions& options,
                                    const runtime::Environment& environment) {
  if (get_build_id().empty())
    fail(ErrorCode::unsupported, "cache_dir requires a binary that was linked with --build-id");
  Digest& key = content.add(get_build_id()).add(instruction_set());
  add_options_to_key(key, options);
  for (const runtime::BackendId backend : runtime::get_preferred_backends(environment, options)) {
    key.add(environment.backends()[backend].id());
  }
  return {options.cache_dir, key};
}

}  // namespace intarsia
