#include "import/onnx/converter_registry.h"
#include "ops/linalg/determinant.h"
#include "ops/reduction/argminmax.h"
#include "ops/reduction/cumsum.h"

namespace intarsia::onnx {
namespace {

Values emit_reduce(NodeContext& node, ReduceKind kind) {
  return node.emit_all(ops::Reduce{kind, node.get_bool("keepdims", true), node.get_bool("noop_with_empty_axes")},
                       {node.input(0), node.get_input_or_attribute(1, "axes")});
}

template <ReduceKind Kind>
Values convert_reduce(NodeContext& node) {
  return emit_reduce(node, Kind);
}

Values convert_argminmax(NodeContext& node) {
  const ops::ArgMinMax op{node.get_int("axis", 0), node.type() == "ArgMax", node.get_bool("keepdims", true),
                          node.get_bool("select_last_index")};
  return node.emit_all(op, {node.input(0)});
}

Values convert_cumulative(NodeContext& node) {
  return node.emit_all(ops::Cumulative{node.type() == "CumProd", node.get_bool("exclusive"), node.get_bool("reverse")},
                       {node.input(0), node.input(1)});
}

}  // namespace

OpConverters get_reduction_converters() {
  static constexpr OpConverter converters[] = {
      {"ArgMax", convert_argminmax},
      {"ArgMin", convert_argminmax},
      {"CumProd", convert_cumulative},
      {"CumSum", convert_cumulative},
      {"Det", [](NodeContext& node) { return node.emit_all(ops::Determinant{}, {node.input(0)}); }},
      {"ReduceL1", convert_reduce<ReduceKind::l1>},
      {"ReduceL2", convert_reduce<ReduceKind::l2>},
      {"ReduceLogSum", convert_reduce<ReduceKind::log_sum>},
      {"ReduceLogSumExp", convert_reduce<ReduceKind::log_sum_exp>},
      {"ReduceMax", convert_reduce<ReduceKind::max>},
      {"ReduceMean", convert_reduce<ReduceKind::mean>},
      {"ReduceMin", convert_reduce<ReduceKind::min>},
      {"ReduceProd", convert_reduce<ReduceKind::product>},
      {"ReduceSum", convert_reduce<ReduceKind::sum>},
      {"ReduceSumSquare", convert_reduce<ReduceKind::sum_square>},
  };
  return converters;
}

}  // namespace intarsia::onnx
