#pragma once

#include "base/packed_weight_cache.h"
#include "runtime/environment.h"

namespace intarsia {

/// Opens the cache file in `options.cache_dir`, keyed by the model's `content`, the backends and the build ID.
PackedWeightCache open_weight_cache(Digest content, const LoadOptions& options,
                                    const runtime::Environment& environment);

}  // namespace intarsia
