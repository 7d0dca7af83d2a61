#include <algorithm>
#include <cmath>

#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/one_hot.h"
#include "ops/linalg/matmul.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Folding into a larger table costs more at load time than most runs would spend on the gathered rows.
constexpr int64_t max_folded_table_elements = int64_t{1} << 16;

struct OneHotMatch {
  Value* indices = nullptr;
  bool wrap_negative = false;
};

bool is_iota_on_last_axis(const Value* value, int64_t depth) {
  const TensorType& type = value->type;
  if (!value->constant || type.rank() == 0 || type.shape.back() != depth || type.element_count() != depth) return false;
  for (int64_t i = 0; i < depth; ++i) {
    if (value->constant->ref().get_int64(i) != i) return false;
  }
  return true;
}

/// Matches one-hot rows of length `depth`, expressed as a OneHot or as a comparison with 0, 1, 2...
std::optional<OneHotMatch> match_one_hot(Rewriter& r, const Value* rows, int64_t depth) {
  if (const auto* one_hot = match_producer<ops::OneHot>(rows)) {
    const Value* values = get_producer_input(rows, 2);
    const bool is_standard_one_hot = values->constant &&
                                     values->constant->ref().to_doubles() == std::vector<double>{0, 1} &&
                                     (one_hot->axis == -1 || one_hot->axis == rows->type.rank() - 1) &&
                                     r.dims(rows).back().is(depth) && is_integer(get_producer_input(rows)->type.dtype);
    return is_standard_one_hot ? std::optional(OneHotMatch{get_producer_input(rows), one_hot->wrap_negative})
                               : std::nullopt;
  }
  if (!match_producer<ops::Cast>(rows) || !is_binary(get_producer_input(rows), BinaryKind::equal)) return std::nullopt;
  for (const int side : {0, 1}) {
    Value* indices = get_producer_input(get_producer_input(rows), side);
    if (is_integer(indices->type.dtype) && indices->type.rank() == rows->type.rank() && indices->type.rank() > 0 &&
        r.dims(indices).back().is(1) &&
        is_iota_on_last_axis(get_producer_input(get_producer_input(rows), 1 - side), depth)) {
      return OneHotMatch{r.squeeze(indices, {-1})};
    }
  }
  return std::nullopt;
}

}  // namespace

Value* convert_one_hot_to_gather(Rewriter& r, const Node& node) {
  const auto* matmul = node.op.as<ops::MatMul>();
  if (!matmul || *matmul != ops::MatMul{} || !is_unfused_conv_or_matmul(&node)) return nullptr;
  Value* table = node.inputs[1];
  if (!table->constant || table->type.rank() != 2) return nullptr;
  const int64_t depth = table->type.shape[0];
  const auto match = match_one_hot(r, node.inputs[0], depth);
  // The MatMul would propagate an infinity or NaN in one table row to all outputs, and a Gather would not.
  if (!match || !std::ranges::all_of(table->constant->ref().to_doubles(), [](double x) { return std::isfinite(x); })) {
    return nullptr;
  }
  Value* indices = r.cast(match->indices, DataType::int64);
  if (match->wrap_negative) {
    Value* negative = r.binary(BinaryKind::less, indices, r.index(0));
    indices = r.emit(ops::Where{}, {negative, r.add(indices, r.index(depth)), indices});
  }
  // An out-of-range index is clipped to -1 or `depth`, which both select the appended row of zeros.
  Value* zeros = r.full(r.indices({1, table->type.shape[1]}), table->type.dtype, 0);
  table = r.concat({table, zeros});
  Value* rows = r.gather(table, r.unary(UnaryKind::clip, indices, -1, static_cast<double>(depth)));
  return node.input(2) ? r.add(rows, node.inputs[2]) : rows;
}

Value* fold_into_embedding(Rewriter& r, const Node& node) {
  if (!node.op.as<ops::Unary>() && !node.op.as<ops::Binary>()) return nullptr;
  const size_t side = node.inputs[0]->constant ? node.inputs.size() - 1 : 0;
  const Value* rows = node.inputs[side];
  const auto* gather = match_single_use_producer<ops::Gather>(rows);
  if (!gather || *gather != ops::Gather{} || !is_floating(rows->type.dtype)) return nullptr;
  Value* table = get_producer_input(rows);
  if (!table->constant || table->type.rank() != 2 || table->type.element_count() > max_folded_table_elements)
    return nullptr;
  Values inputs = node.inputs;
  inputs[side] = table;
  if (inputs.size() == 2) {
    Value*& term = inputs[1 - side];
    if (!r.is_channel_constant(term, rows)) return nullptr;
    term = r.reshape(term, {-1});
  }
  Value* folded = r.emit(node.op, std::move(inputs));
  return r.gather(folded, get_producer_input(rows, 1));
}

}  // namespace intarsia::passes
