#include "ops/indexing/gather_scatter.h"

#include <numeric>

#include "import/onnx/converter_registry.h"
#include "ops/indexing/non_zero.h"
#include "ops/indexing/one_hot.h"
#include "ops/indexing/unique.h"
#include "ops/reduction/top_k.h"

namespace intarsia::onnx {
namespace {

std::optional<BinaryKind> parse_scatter_reduction(const NodeContext& node) {
  return node.get_enum<std::optional<BinaryKind>>("reduction", {{"none", std::nullopt},
                                                                {"add", BinaryKind::add},
                                                                {"mul", BinaryKind::mul},
                                                                {"min", BinaryKind::min},
                                                                {"max", BinaryKind::max}});
}

Values convert_gather(NodeContext& node) {
  return {node.gather(node.input(0), node.input(1), node.get_int("axis", 0))};
}

Values convert_gather_elements(NodeContext& node) {
  return node.emit_all(ops::GatherElements{node.get_int("axis", 0)}, node.get_required_inputs(0, 2));
}

Values convert_gather_nd(NodeContext& node) {
  return node.emit_all(ops::GatherND{node.get_int("batch_dims", 0)}, node.get_required_inputs(0, 2));
}

Values convert_scatter_elements(NodeContext& node) {
  return node.emit_all(ops::ScatterElements{node.get_int("axis", 0), parse_scatter_reduction(node)},
                       node.get_required_inputs(0, 3));
}

Values convert_scatter_nd(NodeContext& node) {
  return node.emit_all(ops::ScatterND{parse_scatter_reduction(node)}, node.get_required_inputs(0, 3));
}

/// Reshapes `vector` to rank `rank`, with its elements along `axis` and all other dimensions 1.
Value* reshape_along_axis(NodeContext& node, Value* vector, int64_t axis, int64_t rank) {
  Integers other_axes(rank);
  std::ranges::iota(other_axes, 0);
  other_axes.erase(other_axes.begin() + axis);
  return node.unsqueeze(vector, other_axes);
}

Values convert_tensor_scatter(NodeContext& node) {
  Value* cache = node.input(0);
  Value* update = node.input(1);
  const int64_t rank = require_known_rank(cache);
  const int64_t axis = normalize_axis(node.get_int("axis", -2), rank);
  INTARSIA_REQUIRE(axis != 0, "axis must not be 0, the batch axis");
  Value* indices = reshape_along_axis(node, node.iota(node.dim_size(update, axis)), axis, rank);
  if (Value* starts = node.optional_input(2)) indices = node.add(indices, reshape_along_axis(node, starts, 0, rank));
  if (node.get_enum<bool>("mode", {{"linear", false}, {"circular", true}})) {
    indices = node.binary(BinaryKind::mod, indices, node.dim_size(cache, axis));
  }
  return node.emit_all(ops::ScatterElements{axis}, {cache, node.expand(indices, node.shape_of(update)), update});
}

Values convert_compress(NodeContext& node) {
  INTARSIA_REQUIRE(require_known_rank(node.input(1)) == 1, "input condition must have rank 1, got {}",
                   to_string(node.input(1)->type));
  Value* x = node.has_attribute("axis") ? node.input(0) : node.reshape(node.input(0), {-1});
  Value* selected_indices = node.squeeze(node.emit(ops::NonZero{}, {node.input(1)}), {0});
  return {node.gather(x, selected_indices, node.get_int("axis", 0))};
}

Values convert_one_hot(NodeContext& node) {
  return node.emit_all(ops::OneHot{node.get_int("axis", -1), node.opset() >= 11}, node.get_required_inputs(0, 3));
}

Values convert_top_k(NodeContext& node) {
  node.ignore_attribute("sorted");  // The output is always sorted.
  return node.emit_all(ops::TopK{node.get_int("axis", -1), node.get_bool("largest", true)},
                       {node.input(0), node.require_input_or_attribute(1, "k")});
}

Values convert_unique(NodeContext& node) {
  const auto axis = node.has_attribute("axis") ? std::optional(node.get_int("axis")) : std::nullopt;
  return node.emit_all(ops::Unique{axis, node.get_bool("sorted", true)}, {node.input(0)});
}

}  // namespace

OpConverters get_indexing_converters() {
  static constexpr OpConverter converters[] = {
      {"Compress", convert_compress},
      {"Gather", convert_gather},
      {"GatherElements", convert_gather_elements},
      {"GatherND", convert_gather_nd},
      {"NonZero", [](NodeContext& node) { return node.emit_all(ops::NonZero{}, {node.input(0)}); }},
      {"OneHot", convert_one_hot},
      {"Scatter", convert_scatter_elements},
      {"ScatterElements", convert_scatter_elements},
      {"ScatterND", convert_scatter_nd},
      {"TensorScatter", convert_tensor_scatter},
      {"TopK", convert_top_k},
      {"Unique", convert_unique},
  };
  return converters;
}

}  // namespace intarsia::onnx
