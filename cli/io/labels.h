#pragma once

#include <string>
#include <vector>

/// Class labels for a classifier's outputs, one per line.
namespace intarsia::cli {

/// Reads a label file. Throws unless it has exactly `class_count` labels.
std::vector<std::string> read_labels(const std::string& path, size_t class_count);

/// Reads `class_count` labels from the archive embedded in a TFLite model. Returns an empty list if there are none.
std::vector<std::string> read_embedded_labels(const std::string& model_path, size_t class_count);

}  // namespace intarsia::cli
