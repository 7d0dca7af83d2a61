#include <algorithm>
#include <functional>

#include "import/onnx/converter_registry.h"
#include "ops/linalg/diagonal.h"
#include "ops/linalg/matmul.h"

namespace intarsia::onnx {
namespace {

/// One label character per axis. Ellipsis axes use the codes 1, 2, ... counted from the right, which sort below all
/// letters, so that they broadcast as in NumPy.
using Labels = std::string;

template <typename Keep>
Labels filter_labels(Labels labels, const Keep& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

int64_t count_letters(std::string_view term) { return std::ssize(term) - std::ranges::count(term, '.'); }

Labels parse_term(std::string_view term, int64_t ellipsis_axes) {
  const size_t dots = term.find("...");
  Labels labels(term);
  if (dots != Labels::npos) labels.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  INTARSIA_REQUIRE(std::ranges::all_of(labels, is_letter),
                   "equation term \"{}\" must contain only letters and at most one ellipsis", term);
  for (char code = 1; dots != Labels::npos && code <= ellipsis_axes; ++code) labels.insert(dots, 1, code);
  return labels;
}

struct LabeledValue {
  Value* value = nullptr;
  Labels labels;

  int64_t dim_size(char label) const { return value->type.shape[labels.find(label)]; }
};

struct Equation {
  std::vector<LabeledValue> operands;
  Labels result;
};

Equation parse_equation(const NodeContext& node) {
  std::string text = node.get_string("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  INTARSIA_REQUIRE(std::ranges::count(terms, ',') + 1 == std::ssize(node.inputs()),
                   "equation \"{}\" does not match the input count {}", text, node.inputs().size());

  Equation equation;
  Labels all;
  int64_t max_ellipsis_rank = 0;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int64_t ellipsis_rank = require_known_rank(node.input(i)) - count_letters(term);
    const Labels labels = parse_term(term, ellipsis_rank);
    INTARSIA_REQUIRE(std::ssize(labels) == node.input(i)->type.rank(),
                     "equation term \"{}\" does not match the rank of {}", term, to_string(node.input(i)->type));
    equation.operands.push_back({node.input(i), labels});
    all += labels;
    max_ellipsis_rank = std::max(max_ellipsis_rank, ellipsis_rank);
  }

  if (arrow == std::string::npos) {
    std::ranges::sort(all);
    const Labels unique_labels =
        filter_labels(all, [&](char label) { return label >= 'A' && all.find(label) == all.rfind(label); });
    equation.result = parse_term("..." + unique_labels, max_ellipsis_rank);
  } else {
    equation.result = parse_term(std::string_view(text).substr(arrow + 2), max_ellipsis_rank);
  }
  for (const char label : equation.result) {
    INTARSIA_REQUIRE(all.contains(label) && equation.result.find(label) == equation.result.rfind(label),
                     "each output label of equation \"{}\" must be unique and appear in an input", text);
  }
  return equation;
}

/// Returns the index in `labels` of each label in `targets`.
Integers find_label_indices(const Labels& labels, const Labels& targets) {
  Integers indices;
  for (const char label : targets) indices.push_back(static_cast<int64_t>(labels.find(label)));
  return indices;
}

/// Takes the diagonal of repeated labels, and sums over those that are not `needed`.
LabeledValue reduce_labels(NodeContext& node, LabeledValue x, const Labels& needed) {
  for (int64_t axis = std::ssize(x.labels); axis-- > 0;) {
    const auto first = static_cast<int64_t>(x.labels.find(x.labels[axis]));
    if (first == axis) continue;
    x.value = node.emit(ops::Diagonal{first, axis}, {x.value});
    x.labels.erase(axis, 1);
  }
  const Labels summed = filter_labels(x.labels, [&](char label) { return !needed.contains(label); });
  if (summed.empty()) return x;
  return {node.reduce(ReduceKind::sum, x.value, find_label_indices(x.labels, summed), false),
          filter_labels(x.labels, [&](char label) { return needed.contains(label); })};
}

/// Transposes `x` to the label order `order`, inserting a dimension of size 1 for each label that `x` lacks.
Value* transpose_to_labels(NodeContext& node, const LabeledValue& x, const Labels& order) {
  const auto has = [&](char label) { return x.labels.contains(label); };
  Value* ordered = node.transpose(x.value, find_label_indices(x.labels, filter_labels(order, has)));
  return node.unsqueeze(ordered, find_label_indices(order, filter_labels(order, std::not_fn(has))));
}

/// Reshapes `x` to [batch..., rows, columns]. Each of the last two dimensions merges any number of axes.
Value* reshape_to_matrices(NodeContext& node, const LabeledValue& x, const Labels& batch, const Labels& rows,
                           const Labels& columns) {
  Value* ordered = transpose_to_labels(node, x, batch + rows + columns);
  if (rows.size() == 1 && columns.size() == 1) return ordered;
  const int64_t first = std::ssize(batch);
  const int64_t middle = first + std::ssize(rows);
  const auto merge_dims = [&](int64_t begin, int64_t end) {
    return node.reduce(ReduceKind::product, node.shape_of(ordered, begin, end), {0}, true);
  };
  return node.reshape_to(ordered, node.concat({node.shape_of(ordered, 0, first), merge_dims(first, middle),
                                               merge_dims(middle, INT64_MAX)}));
}

/// Multiplies `a` and `b`, and sums over the labels that are not in `needed`.
LabeledValue contract_operands(NodeContext& node, LabeledValue a, LabeledValue b, const Labels& needed) {
  a = reduce_labels(node, a, needed + b.labels);
  b = reduce_labels(node, b, needed + a.labels);
  const auto in_both = [&](char label) { return a.labels.contains(label) && b.labels.contains(label); };
  const Labels batch = filter_labels(a.labels, [&](char label) { return in_both(label) && needed.contains(label); });
  const Labels inner = filter_labels(a.labels, [&](char label) { return in_both(label) && !needed.contains(label); });
  const Labels rows = filter_labels(a.labels, std::not_fn(in_both));
  const Labels columns = filter_labels(b.labels, std::not_fn(in_both));

  const bool inner_broadcasts =
      std::ranges::any_of(inner, [&](char label) { return (a.dim_size(label) == 1) != (b.dim_size(label) == 1); });
  if (inner.empty() || inner_broadcasts) {
    const Labels all = a.labels + columns;
    return reduce_labels(node,
                         {node.emit(ops::Binary{BinaryKind::mul},
                                    {transpose_to_labels(node, a, all), transpose_to_labels(node, b, all)}),
                          all},
                         needed);
  }
  for (const char label : inner) {
    INTARSIA_REQUIRE(are_dims_compatible(a.dim_size(label), b.dim_size(label)),
                     "contracted dimensions must be equal, got {} and {}", a.dim_size(label), b.dim_size(label));
  }

  Value* output = node.emit(ops::MatMul{}, {reshape_to_matrices(node, a, batch, rows, inner),
                                            reshape_to_matrices(node, b, batch, inner, columns)});
  if (rows.size() != 1 || columns.size() != 1) {
    Values dims = {node.shape_of(output, 0, std::ssize(batch))};
    for (const int64_t axis : find_label_indices(a.labels, rows)) dims.push_back(node.dim_size(a.value, axis));
    for (const int64_t axis : find_label_indices(b.labels, columns)) dims.push_back(node.dim_size(b.value, axis));
    output = node.reshape_to(output, node.concat(dims));
  }
  return {output, batch + rows + columns};
}

Values convert_einsum(NodeContext& node) {
  const auto [operands, result] = parse_equation(node);
  LabeledValue accumulated = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    Labels needed = result;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    accumulated = contract_operands(node, accumulated, operands[i], needed);
  }
  return {transpose_to_labels(node, reduce_labels(node, accumulated, result), result)};
}

}  // namespace

OpConverters get_einsum_converters() {
  static constexpr OpConverter converters[] = {
      {"Einsum", convert_einsum, "Operands are contracted from left to right"}};
  return converters;
}

}  // namespace intarsia::onnx
