#pragma once

#include "import/onnx/proto.h"

namespace intarsia::onnx {

/// Returns `nodes` in topological order, preserving file order where possible. Throws on a cycle.
std::vector<const NodeProto*> sort_topologically(const std::vector<NodeProto>& nodes);

}  // namespace intarsia::onnx
