#pragma once

#include "io/input_loader.h"

namespace intarsia::cli {

/// Input files that are each processed in a separate run.
struct Batch {
  struct Item {
    std::string path;
    std::string name;  ///< Unique. Relative to the common directory of all files.
  };

  std::vector<Item> files;
  std::string input_name;                       ///< The target input's name, or empty.
  std::vector<InputArgument> shared_arguments;  ///< Additional inputs, common to all runs.
};

/// Returns nullopt if `arguments` describe a single run. They describe a batch if one is a directory, or if at least
/// `min_file_count` are unnamed and can each supply all unset inputs.
///
/// Files are in argument order. A directory expands recursively to its non-hidden files with an input extension, sorted
/// by path.
std::optional<Batch> find_batch(const Model& model, const std::vector<InputArgument>& arguments, size_t min_file_count);

}  // namespace intarsia::cli
