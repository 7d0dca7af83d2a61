#include <algorithm>
#include <utility>

#include "import/tflite/converter_registry.h"
#include "ops/indexing/gather.h"
#include "ops/shape/depth_to_space.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/reverse_sequence.h"
#include "ops/shape/slice.h"
#include "ops/shape/tile.h"

namespace intarsia::tflite {
namespace {

/// Adjusts a negative `axis` of input 0 to skip the trailing real/imaginary axis of a complex tensor.
int64_t adjust_axis_for_complex(const NodeContext& node, int64_t axis) {
  return axis < 0 && axis > INT32_MIN && is_complex(node.input_tensor(0)) ? axis - 1 : axis;
}

Values convert_reshape(NodeContext& node) {
  Value* shape = nullptr;
  if (node.has_input(1) && node.input(1)->type.rank() == 1 && is_integer(node.input(1)->type.dtype)) {
    shape = node.int64_input(1);
  } else {
    const Integers new_shape = to_vector(node.options<schema::ReshapeOptions>().shape());
    // Older converters wrote a scalar's shape as [0].
    shape = node.indices(new_shape == Integers{0} ? Integers{} : new_shape);
  }
  if (is_complex(node.input_tensor(0))) shape = node.concat({shape, node.indices({2})});
  return {node.reshape_to(node.input(0), shape)};
}

Values convert_squeeze(NodeContext& node) {
  Integers axes = to_vector(node.options<schema::SqueezeOptions>().axes());
  for (int64_t& axis : axes) axis = adjust_axis_for_complex(node, axis);
  return {axes.empty() ? node.emit(ops::Squeeze{}, {node.input(0)}) : node.squeeze(node.input(0), axes)};
}

Values convert_expand_dims(NodeContext& node) {
  return {node.unsqueeze(node.input(0), {adjust_axis_for_complex(node, node.require_constant_int(1, "axis"))})};
}

Values convert_transpose(NodeContext& node) {
  Integers permutation = node.require_constant_ints(1, "permutation");
  for (int64_t& axis : permutation) axis = normalize_axis(axis, std::ssize(permutation));
  return {node.transpose(node.input(0), permutation)};
}

Values convert_concatenation(NodeContext& node) {
  const auto& options = node.options<schema::ConcatenationOptions>();
  Values parts;
  for (size_t i = 0; i < node.input_count(); ++i) parts.push_back(node.requantize_input(i));
  Value* y = node.concat(parts, options.axis());
  return {to_unary_op(options.activation()) ? node.apply_activation(node.dequantize(y), options.activation()) : y};
}

Values convert_pack(NodeContext& node) {
  const int64_t axis = node.options<schema::PackOptions>().axis();
  Values parts;
  for (size_t i = 0; i < node.input_count(); ++i) parts.push_back(node.unsqueeze(node.requantize_input(i), {axis}));
  return {node.concat(parts, axis)};
}

Values convert_unpack(NodeContext& node) {
  const int64_t axis = node.options<schema::UnpackOptions>().axis();
  Values parts = node.split(node.input(0), axis, node.output_count());
  for (Value*& part : parts) part = node.squeeze(part, {axis});
  return parts;
}

Values convert_split(NodeContext& node) {
  return node.split(node.input(1), node.require_constant_int(0, "axis"), node.output_count());
}

/// A size of -1 is inferred from the other sizes.
Values convert_split_v(NodeContext& node) {
  const int64_t axis = node.require_constant_int(2, "axis");
  Value* sizes = node.int64_vector_input(1);
  Value* is_inferred = node.binary(BinaryKind::equal, sizes, node.index(-1));
  if (!is_inferred->constant || std::ranges::contains(is_inferred->constant->ref().to_int64s(), 1)) {
    Value* known_total = node.add(node.reduce(ReduceKind::sum, sizes, {0}, true), node.indices({1}));
    sizes = node.where(is_inferred, node.sub(node.dim_size(node.input(0), axis), known_total), sizes);
  }
  return node.emit_all(ops::Split{axis, static_cast<int64_t>(node.output_count())}, {node.input(0), sizes});
}

Values convert_slice(NodeContext& node) {
  Value* starts = node.int64_vector_input(1);
  Value* sizes = node.int64_vector_input(2);
  Value* is_open_ended = node.binary(BinaryKind::equal, sizes, node.index(-1));
  Value* ends = node.add(starts, sizes);
  return {node.emit(ops::Slice{}, {node.input(0), starts, node.where(is_open_ended, node.index(INT64_MAX), ends)})};
}

/// The decoded masks of a STRIDED_SLICE, independent of its begin, end and strides values.
struct StridedSliceSpec {
  Integers entries;      ///< Indices into begin, end and strides that slice an input axis.
  Integers axes;         ///< The input axis of each entry.
  Integers shrink_axes;  ///< Input axes.
  Integers new_axes;     ///< Output axes.

  StridedSliceSpec(const schema::StridedSliceOptions& options, int64_t count, int64_t rank) {
    INTARSIA_REQUIRE(count >= 0 && count < 32, "begin, end and strides must have a static length below 32, got {}",
                     count);
    const auto is_ellipsis = [&](int64_t i) { return (options.ellipsis_mask() >> i & 1) != 0; };
    const auto is_new = [&](int64_t i) { return !is_ellipsis(i) && (options.new_axis_mask() >> i & 1) != 0; };
    int64_t ellipsis_rank = rank;
    for (int64_t i = 0; i < count; ++i) ellipsis_rank -= !is_ellipsis(i) && !is_new(i);
    INTARSIA_REQUIRE(ellipsis_rank >= 0, "begin, end and strides index more axes than the input rank {}", rank);
    for (int64_t i = 0, axis = 0; i < count; ++i) {
      if (is_ellipsis(i)) {
        axis += std::exchange(ellipsis_rank, 0);
      } else if (is_new(i)) {
        new_axes.push_back(axis - std::ssize(shrink_axes) + std::ssize(new_axes));
      } else {
        if ((options.shrink_axis_mask() >> i & 1) != 0) shrink_axes.push_back(axis);
        entries.push_back(i);
        axes.push_back(axis++);
      }
    }
  }
};

Values convert_strided_slice(NodeContext& node) {
  const auto& options = node.options<schema::StridedSliceOptions>();
  Value* x = node.input(0);
  const StridedSliceSpec spec(options, node.int64_vector_input(1)->type.shape[0], require_known_rank(x));
  const auto gather_entries = [&](size_t input) {
    return node.emit(ops::Gather{}, {node.int64_vector_input(input), node.indices(spec.entries)});
  };
  // For each entry, selects `make_replacement()` if its bit is set in `mask`, otherwise `original`.
  const auto apply_mask = [&](int32_t mask, const auto& make_replacement, Value* original) {
    if (mask == 0) return original;
    Integers bits;
    for (const int64_t i : spec.entries) bits.push_back(mask >> i & 1);
    return node.where(node.cast(node.indices(bits), DataType::boolean), make_replacement(), original);
  };
  Value* steps = apply_mask(options.shrink_axis_mask(), [&] { return node.index(1); }, gather_entries(3));
  const auto select_by_direction = [&](int64_t forward, int64_t backward) {
    return node.where(node.binary(BinaryKind::greater, steps, node.index(0)), node.index(forward),
                      node.index(backward));
  };
  Value* starts = gather_entries(1);
  Value* ends = options.offset() ? node.add(starts, gather_entries(2)) : gather_entries(2);
  starts = apply_mask(options.begin_mask(), [&] { return select_by_direction(0, INT64_MAX); }, starts);
  ends = apply_mask(options.end_mask(), [&] { return select_by_direction(INT64_MAX, INT64_MIN); }, ends);
  const auto make_shrink_ends = [&] {
    Value* next = node.add(starts, node.index(1));
    return node.where(node.binary(BinaryKind::equal, next, node.index(0)), node.index(INT64_MAX), next);
  };
  ends = apply_mask(options.shrink_axis_mask(), make_shrink_ends, ends);
  if (!spec.axes.empty()) x = node.emit(ops::Slice{}, {x, starts, ends, node.indices(spec.axes), steps});
  return {node.unsqueeze(node.squeeze(x, spec.shrink_axes), spec.new_axes)};
}

/// Pads input 0. `pairs` holds (begin, end) for each axis, or for each of `axes`.
Value* pad_by_pairs(NodeContext& node, ops::PadMode mode, Value* pairs, Value* value, Value* axes = nullptr) {
  Value* x = node.input(0);
  if (!value && mode == ops::PadMode::constant && x->type.quantization) {
    value = node.scalar_like(x, x->type.quantization->zero_points[0]);
  }
  return node.emit(ops::Pad{mode}, {x, node.reshape(node.transpose(pairs, {1, 0}), {-1}), value, axes});
}

Values convert_pad(NodeContext& node) {
  Value* value = node.has_input(2) ? node.reshape(node.requantize_input(2), {}) : nullptr;
  return {pad_by_pairs(node, ops::PadMode::constant, node.int64_input(1), value)};
}

Values convert_mirror_pad(NodeContext& node) {
  const bool symmetric = node.options<schema::MirrorPadOptions>().symmetric();
  return {
      pad_by_pairs(node, symmetric ? ops::PadMode::symmetric : ops::PadMode::reflect, node.int64_input(1), nullptr)};
}

/// The blocks of SPACE_TO_BATCH_ND and its inverse, which exchange [N, (dim, block)..., rest...] with
/// [blocks..., N, dims..., rest...].
struct BatchBlocks {
  Integers sizes;
  Integers axes;
  Integers to_batch;  ///< The permutation from the first form to the second.
  int64_t rank;

  explicit BatchBlocks(const NodeContext& node)
      : sizes(node.require_constant_ints(1, "block shape")), rank(require_known_rank(node.input(0))) {
    const int64_t count = std::ssize(sizes);
    INTARSIA_REQUIRE(count >= 1 && count < rank && std::ranges::min(sizes) >= 1,
                     "block shape {} is invalid for input {}", to_string(sizes), to_string(node.input(0)->type));
    for (int64_t i = 1; i <= count; ++i) axes.push_back(i);
    for (const int64_t axis : axes) to_batch.push_back(2 * axis);
    to_batch.push_back(0);
    for (const int64_t axis : axes) to_batch.push_back(2 * axis - 1);
    for (int64_t axis = 2 * count + 1; axis < rank + count; ++axis) to_batch.push_back(axis);
  }
};

Values convert_space_to_batch(NodeContext& node) {
  const BatchBlocks blocks(node);
  Value* x = pad_by_pairs(node, ops::PadMode::constant, node.int64_input(2), nullptr, node.indices(blocks.axes));
  Values split{node.dim_size(x, 0)};
  Values merged{node.mul(split[0], node.index(compute_dim_product(blocks.sizes)))};
  for (const int64_t axis : blocks.axes) {
    Value* block = node.indices({blocks.sizes[axis - 1]});
    merged.push_back(node.div(node.dim_size(x, axis), block));
    split.insert(split.end(), {merged.back(), block});
  }
  merged.push_back(node.shape_of(x, blocks.axes.back() + 1));
  split.push_back(merged.back());
  return {node.reshape_from_parts(node.transpose(node.reshape_from_parts(x, split), blocks.to_batch), merged)};
}

Values convert_batch_to_space(NodeContext& node) {
  const BatchBlocks blocks(node);
  const int64_t rest = blocks.axes.back() + 1;
  Value* x = node.input(0);
  Value* sizes = node.indices(blocks.sizes);
  Value* batch = node.dim_size(x, 0);
  batch = node.div(batch, node.index(compute_dim_product(blocks.sizes)));
  Integers to_space(blocks.to_batch.size());
  for (size_t i = 0; i < to_space.size(); ++i) to_space[blocks.to_batch[i]] = i;
  Value* transposed = node.transpose(node.reshape_from_parts(x, {sizes, batch, node.shape_of(x, 1)}), to_space);
  Value* uncropped =
      node.reshape_from_parts(transposed, {batch, node.mul(node.shape_of(x, 1, rest), sizes), node.shape_of(x, rest)});
  const Values crops = node.split(node.reshape(node.transpose(node.int64_input(2), {1, 0}), {-1}), 0, 2);
  Value* ends = node.sub(node.shape_of(uncropped, 1, rest), crops[1]);
  return {node.emit(ops::Slice{}, {uncropped, crops[0], ends, node.indices(blocks.axes)})};
}

template <typename BlockOp, typename Options>
Values convert_block_op(NodeContext& node) {
  return {node.emit(BlockOp{.block = node.options<Options>().block(), .channels_last = true}, {node.input(0)})};
}

Values convert_reverse(NodeContext& node) {
  Value* x = node.input(0);
  for (const int64_t axis : node.require_constant_ints(1, "axes")) x = node.reverse(x, axis);
  return {x};
}

Values convert_reverse_sequence(NodeContext& node) {
  const auto& options = node.options<schema::ReverseSequenceOptions>();
  return {node.emit(ops::ReverseSequence{options.batch_axis(), options.time_axis()},
                    {node.input(0), node.int64_vector_input(1)})};
}

}  // namespace

OpConverters get_data_movement_converters() {
  using Node = NodeContext&;
  constexpr std::string_view constant_axis_note = "The axis must be a constant";
  constexpr std::string_view constant_blocks_note = "The block shape must be a constant";
  static constexpr OpConverter converters[] = {
      {"BATCH_TO_SPACE_ND", convert_batch_to_space, constant_blocks_note},
      {"BROADCAST_TO", [](Node node) -> Values { return {node.expand(node.input(0), node.int64_vector_input(1))}; }},
      {"CONCATENATION", convert_concatenation},
      {"DEPTH_TO_SPACE", convert_block_op<ops::DepthToSpace, schema::DepthToSpaceOptions>},
      {"EXPAND_DIMS", convert_expand_dims, constant_axis_note, true},
      {"MIRROR_PAD", convert_mirror_pad},
      {"PACK", convert_pack},
      {"PAD", convert_pad},
      {"PADV2", convert_pad},
      {"RESHAPE", convert_reshape, {}, true},
      {"REVERSE_SEQUENCE", convert_reverse_sequence},
      {"REVERSE_V2", convert_reverse, "The axes must be constants"},
      {"SLICE", convert_slice},
      {"SPACE_TO_BATCH_ND", convert_space_to_batch, constant_blocks_note},
      {"SPACE_TO_DEPTH", convert_block_op<ops::SpaceToDepth, schema::SpaceToDepthOptions>},
      {"SPLIT", convert_split, constant_axis_note},
      {"SPLIT_V", convert_split_v, constant_axis_note},
      {"SQUEEZE", convert_squeeze, {}, true},
      {"STRIDED_SLICE", convert_strided_slice},
      {"TILE",
       [](Node node) -> Values { return {node.emit(ops::Tile{}, {node.input(0), node.int64_vector_input(1)})}; }},
      {"TRANSPOSE", convert_transpose, "The permutation must be a constant"},
      {"UNPACK", convert_unpack},
  };
  return converters;
}

}  // namespace intarsia::tflite
