#include <algorithm>
#include <numeric>

#include "passes/quantization/monotonic_quantization.h"
#include "passes/quantization/patterns.h"

namespace intarsia::passes {
namespace {

/// Sufficient for any decomposed activation.
constexpr size_t max_lut_nodes = 16;

/// The elementwise nodes between one quantized tensor and a Quantize, whose other inputs are all scalar constants.
class ElementwiseSubgraph {
 public:
  explicit ElementwiseSubgraph(const Node& quantize) : rank_(quantize.outputs[0]->type.rank()) {
    if (!match_node(quantize, 0)) source_ = nullptr;
  }

  /// Null if the subgraph did not match.
  Value* source() const { return source_; }

  /// Whether evaluating it in float32 is bit-exact on every CPU.
  bool is_exact_in_float32() const {
    return std::ranges::none_of(nodes_, [](const Node* node) {
      const auto* unary = node->op.as<ops::Unary>();
      return unary && unary->kind != UnaryKind::clip && unary->kind != UnaryKind::abs && unary->kind != UnaryKind::neg;
    });
  }

  /// Evaluates the subgraph for every bit pattern of the source.
  TensorPtr build_table() const {
    Integers patterns(size_t{1} << (8 * size_of(source_->type.dtype)));
    std::iota(patterns.begin(), patterns.end(), 0);
    const TensorPtr all_inputs = Tensor::from_int64s(source_->type.with_shape({std::ssize(patterns)}), patterns);
    std::vector<TensorPtr> results;
    for (const Node* node : nodes_) {
      std::vector<Operand> operands = node->operands();
      for (size_t i = 0; i < operands.size(); ++i) {
        const Value* input = node->inputs[i];
        if (input->constant) continue;
        const TensorPtr& operand_values =
            input == source_ ? all_inputs : results[std::ranges::find(nodes_, input->producer) - nodes_.begin()];
        operands[i] = {&operand_values->type(), operand_values->ref().data()};
      }
      results.push_back(node->op.compute(Inputs(operands))[0]);
    }
    return results.back()->reinterpret_as(results.back()->type().with_shape(all_inputs->type().shape));
  }

 private:
  bool match_node(const Node& node, size_t depth) {
    if (std::ranges::count(nodes_, &node) > 0) return true;
    if (depth + nodes_.size() >= max_lut_nodes) return false;
    const bool has_quantized_input = node.op.as<ops::Dequantize>() || node.op.as<ops::Lookup>();
    if (!(has_quantized_input ? match_quantized_input(node.inputs[0], depth) : match_float_inputs(node, depth)))
      return false;
    nodes_.push_back(&node);
    return true;
  }

  bool match_quantized_input(Value* quantized, size_t depth) {
    if (match_single_use_producer<ops::Lookup>(quantized) && get_producer_input(quantized, 1)->constant)
      return match_node(*quantized->producer, depth + 1);
    if (quantized->constant || !is_monotonic_quantization(ops::QuantizedType::from_type(quantized->type))) return false;
    if (!source_) source_ = quantized;
    return source_ == quantized;
  }

  bool match_float_inputs(const Node& node, size_t depth) {
    if (depth > 0 && !node.op.as<ops::Unary>() && !node.op.as<ops::Binary>()) return false;
    return std::ranges::all_of(node.inputs, [&](const Value* input) {
      if (!is_floating(input->type.dtype)) return false;
      if (input->constant) return input->type.element_count() == 1 && input->type.rank() <= rank_;
      return input->producer && match_node(*input->producer, depth + 1);
    });
  }

  int64_t rank_;
  Value* source_ = nullptr;
  std::vector<const Node*> nodes_;  // In topological order.
};

}  // namespace

Value* convert_to_lut(Rewriter& r, const Node& node) {
  const auto* quantize = node.op.as<ops::Quantize>();
  if (!quantize || !is_monotonic_quantization(quantize->to)) return nullptr;
  const ElementwiseSubgraph subgraph(node);
  Value* source = subgraph.source();
  if (!source || !r.has_same_shape(source, node.outputs[0])) return nullptr;
  // A 65,536-entry table is worth its memory only if float results would differ between CPUs.
  if (size_of(source->type.dtype) > 1 && subgraph.is_exact_in_float32()) return nullptr;
  return r.emit(ops::Lookup{}, {source, r.constant(subgraph.build_table())});
}

}  // namespace intarsia::passes
