#include "backends/cpu/op_registry.h"

#include <algorithm>

#include "intarsia/error.h"

namespace intarsia::cpu {

// In priority order. A file in ops/ defines each `<name>_registration`.
// clang-format off
#define INTARSIA_FOR_EACH_REGISTRATION(X) \
  X(view)                                 \
  X(concat)                               \
  X(conv)                                 \
  X(packed_matmul)                        \
  X(batched_matmul)                       \
  X(elementwise)                          \
  X(reduce)                               \
  X(layer_norm)                           \
  X(pool)                                 \
  X(resize)                               \
  X(pad)                                  \
  X(gather)                               \
  X(scatter)                              \
  X(attention)                            \
  X(recurrent)                            \
  X(conv_transpose)                       \
  X(dft)                                  \
  X(quantized_average_pool)               \
  X(quantized_conv)                       \
  X(packed_quantized_matmul)              \
  X(batched_quantized_matmul)             \
  X(quantized_reduce)                     \
  X(quantized_softmax)                    \
  X(grid_sample)                          \
  X(gather_elements)                      \
  X(one_hot)                              \
  X(cumsum)                               \
  X(pool_indices)
// clang-format on

#define INTARSIA_DECLARE_REGISTRATION(name) extern const KernelRegistration name##_registration;
INTARSIA_FOR_EACH_REGISTRATION(INTARSIA_DECLARE_REGISTRATION)

std::span<const KernelRegistration* const> get_kernel_registrations() {
#define INTARSIA_REGISTRATION_ADDRESS(name) &name##_registration,
  static constexpr const KernelRegistration* registrations[] = {
      INTARSIA_FOR_EACH_REGISTRATION(INTARSIA_REGISTRATION_ADDRESS)};
  return registrations;
}

bool has_valid_operands(const Node& node, int64_t rank) {
  const auto has_unknown_rank = [](const Value* input) { return input && !input->type.has_rank; };
  if (std::ranges::none_of(node.inputs, has_unknown_rank)) return true;
  const TensorType first = node.inputs[0]->type.with_shape(Shape(rank, free_dim));
  std::vector<Operand> operands = node.operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (has_unknown_rank(node.inputs[i])) operands[i] = {i == 0 ? &first : nullptr};
  }
  try {
    node.op.infer(Inputs(operands));
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace intarsia::cpu
