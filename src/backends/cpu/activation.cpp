#include "backends/cpu/activation.h"

#include "backends/cpu/elementwise_dispatch.h"

namespace intarsia::cpu {

Activation::Activation(const std::optional<ops::Unary>& unary, const kernels::Kernels& kernels) {
  if (!unary) return;
  if (unary->kind == ops::UnaryKind::clip) {
    clamp_range_ = get_clamp_range(*unary);
    return;
  }
  function_ = unary;
  const ElementwiseKernel call = select_f32_unary_kernel(*unary, kernels);
  kernel_fn_ = call.fn;
  parameters_ = call.parameters;
}

void Activation::apply_post_op(float* block, int64_t rows, int64_t columns, int64_t stride) const {
  if (kernel_fn_) {
    kernels::ElementwiseParams parameters = parameters_;
    const bool is_contiguous = stride == columns;
    parameters.rows = is_contiguous ? 1 : rows;
    parameters.stride = stride;
    auto* bytes = reinterpret_cast<std::byte*>(block);
    kernel_fn_(bytes, nullptr, nullptr, bytes, is_contiguous ? rows * columns : columns, parameters);
  } else if (function_) {
    for (int64_t row = 0; row < rows; ++row, block += stride) {
      for (int64_t i = 0; i < columns; ++i) block[i] = static_cast<float>((*function_)(block[i]));
    }
  }
}

}  // namespace intarsia::cpu
