#include <numeric>

#include "import/onnx/converter_registry.h"
#include "ops/shape/concat.h"
#include "ops/shape/depth_to_space.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/reverse_sequence.h"
#include "ops/shape/slice.h"
#include "ops/shape/tile.h"
#include "ops/shape/transpose.h"

namespace intarsia::onnx {
namespace {

Values convert_identity(NodeContext& node) { return {node.input(0)}; }

Values convert_optional_has_element(NodeContext& node) {
  return {node.scalar(DataType::boolean, node.optional_input(0) != nullptr)};
}

Values convert_reshape(NodeContext& node) {
  return node.emit_all(ops::Reshape{node.get_bool("allowzero")},
                       {node.input(0), node.require_input_or_attribute(1, "shape")});
}

Values convert_flatten(NodeContext& node) {
  return node.emit_all(ops::Flatten{node.get_int("axis", 1)}, {node.input(0)});
}

Values convert_squeeze(NodeContext& node) {
  return node.emit_all(ops::Squeeze{}, {node.input(0), node.get_input_or_attribute(1, "axes")});
}

Values convert_unsqueeze(NodeContext& node) {
  return node.emit_all(ops::Unsqueeze{}, {node.input(0), node.require_input_or_attribute(1, "axes")});
}

Values convert_transpose(NodeContext& node) {
  Integers permutation = node.get_ints("perm");
  for (int64_t& axis : permutation) axis = normalize_axis(axis, std::ssize(permutation));
  return node.emit_all(ops::Transpose{std::move(permutation)}, {node.input(0)});
}

Values convert_concat(NodeContext& node) {
  const int64_t axis = node.opset() < 4 ? node.get_int("axis", 1) : node.get_int("axis");
  // Exporters concatenate empty vectors with tensors of any rank, as torch.cat allows.
  Values parts = node.get_required_inputs(0);
  std::erase_if(parts, [](const Value* part) { return part->type.shape == Shape{0}; });
  return node.emit_all(ops::Concat{axis}, parts.empty() ? node.inputs() : parts);
}

Values convert_slice(NodeContext& node) {
  return node.emit_all(ops::Slice{}, {node.input(0), node.require_input_or_attribute(1, "starts"),
                                      node.require_input_or_attribute(2, "ends"),
                                      node.get_input_or_attribute(3, "axes"), node.optional_input(4)});
}

Values convert_split(NodeContext& node) {
  const auto count = static_cast<int64_t>(node.output_count());
  INTARSIA_REQUIRE(node.get_int("num_outputs", count) == count, "num_outputs is {}, but the node has {} outputs",
                   node.get_int("num_outputs"), count);
  Value* sizes = node.get_input_or_attribute(1, "split");
  if (sizes && sizes->type.shape == Shape{0}) sizes = nullptr;
  return node.emit_all(ops::Split{node.get_int("axis", 0), count}, {node.input(0), sizes});
}

Values convert_pad(NodeContext& node) {
  using ops::PadMode;
  const ops::Pad pad{node.get_enum<PadMode>("mode", {{"constant", PadMode::constant},
                                                     {"edge", PadMode::edge},
                                                     {"reflect", PadMode::reflect},
                                                     {"wrap", PadMode::wrap}})};
  Value* x = node.input(0);
  Value* pads = node.require_input_or_attribute(1, node.opset() < 2 ? "paddings" : "pads");
  Value* value = node.has_attribute("value") ? node.scalar_like(x, node.get_float("value")) : node.optional_input(2);
  if (pad.mode != PadMode::constant || (value && value->type.shape == Shape{0})) value = nullptr;
  return node.emit_all(pad, {x, pads, value, node.optional_input(3)});
}

/// The leading pad is half the size difference, rounded toward zero. A crop is a negative pad.
Values convert_center_crop_pad(NodeContext& node) {
  Value* x = node.input(0);
  Integers axis_list = node.get_ints("axes");
  if (axis_list.empty()) {
    axis_list.resize(require_known_rank(x));
    std::ranges::iota(axis_list, 0);
  }
  Value* axes = node.indices(axis_list);
  Value* dims = node.gather(node.shape_of(x), axes);
  Value* total_pads = node.sub(node.cast(node.input(1), DataType::int64), dims);
  Value* begin_pads = node.div(total_pads, node.index(2));
  return node.emit_all(ops::Pad{}, {x, node.concat({begin_pads, node.sub(total_pads, begin_pads)}), nullptr, axes});
}

Values convert_depth_to_space(NodeContext& node) {
  const bool channel_major = node.get_enum<bool>("mode", {{"DCR", false}, {"CRD", true}});
  return node.emit_all(ops::DepthToSpace{.block = node.get_int("blocksize"), .channel_major = channel_major},
                       {node.input(0)});
}

Values convert_space_to_depth(NodeContext& node) {
  return node.emit_all(ops::SpaceToDepth{node.get_int("blocksize")}, {node.input(0)});
}

Values convert_reverse_sequence(NodeContext& node) {
  return node.emit_all(ops::ReverseSequence{node.get_int("batch_axis", 1), node.get_int("time_axis", 0)},
                       {node.input(0), node.input(1)});
}

}  // namespace

OpConverters get_data_movement_converters() {
  using Node = NodeContext&;
  static constexpr OpConverter converters[] = {
      {"CenterCropPad", convert_center_crop_pad},
      {"Concat", convert_concat},
      {"DepthToSpace", convert_depth_to_space},
      {"Expand", [](Node node) -> Values { return {node.expand(node.input(0), node.input(1))}; }},
      {"Flatten", convert_flatten},
      {"Identity", convert_identity},
      {"OptionalGetElement", convert_identity, "Tensor inputs only"},
      {"OptionalHasElement", convert_optional_has_element, "Tensor inputs only"},
      {"Pad", convert_pad},
      {"Reshape", convert_reshape},
      {"ReverseSequence", convert_reverse_sequence},
      {"Slice", convert_slice},
      {"SpaceToDepth", convert_space_to_depth},
      {"Split", convert_split},
      {"Squeeze", convert_squeeze},
      {"Tile", [](Node node) { return node.emit_all(ops::Tile{}, {node.input(0), node.input(1)}); }},
      {"Transpose", convert_transpose},
      {"Unsqueeze", convert_unsqueeze},
  };
  return converters;
}

}  // namespace intarsia::onnx
