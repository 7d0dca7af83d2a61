#include "backends/interface/program_builder.h"

namespace intarsia {

std::vector<Operand> ProgramBuilder::operands(const ShapedNode& node) const {
  std::vector<Operand> result;
  result.reserve(node.inputs.size());
  for (const TensorId input : node.inputs) result.push_back(input == no_tensor ? Operand{} : operand(input));
  return result;
}

}  // namespace intarsia
