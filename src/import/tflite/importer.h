#pragma once

#include "base/limit_tracker.h"
#include "base/mapped_file.h"
#include "ir/graph.h"

namespace intarsia::tflite {

/// Whether `bytes` has the TFLite file identifier. Inline, for builds without this importer.
inline bool is_model(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && std::string_view(reinterpret_cast<const char*>(&bytes[4]), 4) == "TFL3";
}

/// Imports the subgraph and I/O names of `signature`, or if that is empty, subgraph 0 with its tensor names. Constants
/// borrow the mapping and keep it alive. Variables become the graph's states.
///
/// A custom operator with no converter becomes an ops::Custom. Throws ErrorCode::invalid_model for a corrupt file,
/// ErrorCode::unsupported with a list of all unsupported operators, and ErrorCode::invalid_argument for an unknown
/// signature.
Graph import_model(const std::shared_ptr<const MappedFile>& file, LimitTracker& limit_tracker,
                   std::string_view signature);

/// Imports from `bytes`, which must outlive the graph's borrowed constants.
Graph import_model(std::span<const std::byte> bytes, LimitTracker& limit_tracker, std::string_view signature);

}  // namespace intarsia::tflite
