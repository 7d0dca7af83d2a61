#pragma once

#include <optional>
#include <vector>

#include "base/hash.h"
#include "intarsia/source_file.h"

namespace intarsia {

/// The files and bytes that a model load has read.
struct ModelSources {
  std::vector<SourceFile> files;
  std::optional<Digest> content;  ///< Content hash. Hashing is slow, so it is computed only if this is set.
};

}  // namespace intarsia
