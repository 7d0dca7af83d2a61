#pragma once

#include <cstdint>
#include <string>

namespace intarsia {

/// A file that a model was read from, with its `stat` metadata at that time, to detect later modification or
/// replacement.
struct SourceFile {
  std::string location;  ///< External data path, relative to the model's directory. Empty for the model file.
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t changed_ns = 0;  ///< `st_ctim`, which unlike `st_mtim` cannot be backdated.
};

}  // namespace intarsia
