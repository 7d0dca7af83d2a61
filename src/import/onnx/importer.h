#pragma once

#include "base/limit_tracker.h"
#include "base/mapped_file.h"
#include "base/model_sources.h"
#include "ir/graph.h"

namespace intarsia::onnx {

/// Imports an ONNX file. Constants borrow the mapping and keep it alive; each releases its pages when it is destroyed.
/// External data is resolved relative to the model directory and recorded in `model_sources`.
///
/// An operator with no converter becomes an ops::Custom. Throws ErrorCode::invalid_model for a corrupt file, with the
/// detected file type if it is not ONNX, and ErrorCode::unsupported for a model that no plug-in could make loadable.
Graph import_model(const std::shared_ptr<const MappedFile>& file, LimitTracker& limit_tracker,
                   ModelSources& model_sources);

/// Imports from `bytes`, which must outlive the graph's borrowed constants. External data is not supported.
Graph import_model(std::span<const std::byte> bytes, LimitTracker& limit_tracker);

}  // namespace intarsia::onnx
