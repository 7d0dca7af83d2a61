#pragma once

#include <span>
#include <string_view>

/// SIMD kernels on raw pointers and strides. They are independent of the graph, accept any alignment, and access no
/// memory outside their operands. Strides are in elements unless their names end in `_bytes`.
namespace intarsia::kernels {

/// Calls `X(Type, name)` for each kernel family that an integer-only instruction set reuses from its base set. Each is
/// defined as `<name>_kernels` in the namespace of its instruction set, and is the member `name` of `Kernels`.
#define INTARSIA_FOR_EACH_KERNEL_FAMILY(X)       \
  X(GemmKernels, gemm)                           \
  X(FftKernels, fft)                             \
  X(RecurrentKernels, recurrent)                 \
  X(ReduceKernels, reduce)                       \
  X(ResizeKernels, resize)                       \
  X(AttentionKernels, attention)                 \
  X(CopyKernels, copy)                           \
  X(F32ElementwiseKernels, f32_elementwise)      \
  X(TypedElementwiseRegistry, typed_elementwise) \
  X(QuantizationKernels, quantization)           \
  X(DepthwiseKernels, depthwise)                 \
  X(PackedLhsGemm, inner_product_gemm)           \
  X(WinogradKernels, winograd)

#define INTARSIA_DECLARE_FAMILY_TYPE(Type, name) struct Type;
INTARSIA_FOR_EACH_KERNEL_FAMILY(INTARSIA_DECLARE_FAMILY_TYPE)
#undef INTARSIA_DECLARE_FAMILY_TYPE
struct Int8Kernels;

/// The kernel table of one instruction set.
struct Kernels {
  const char* isa;
  int lanes;  ///< Floats per vector.
#define INTARSIA_DECLARE_FAMILY_MEMBER(Type, name) const Type& name;
  INTARSIA_FOR_EACH_KERNEL_FAMILY(INTARSIA_DECLARE_FAMILY_MEMBER)
#undef INTARSIA_DECLARE_FAMILY_MEMBER
  const Int8Kernels& int8;
  const PackedLhsGemm* bfloat16 = nullptr;  ///< Null unless set by `enable_bfloat16_gemm`.
};

/// Returns the table of each instruction set that this CPU supports, from baseline to widest.
std::span<const Kernels* const> get_supported_kernels();

/// Whether the CPU has FADD pipes separate from its FMA pipes, and `kernels` has enough registers to use both.
bool has_separate_fadd_pipes(const Kernels& kernels);

/// Returns a copy of `kernels`, with `bfloat16` set if the CPU has bfloat16 dot products.
Kernels enable_bfloat16_gemm(const Kernels& kernels);

/// Returns the widest supported table, capped by INTARSIA_ISA. Throws if INTARSIA_ISA is not the name of an instruction
/// set, or if the CPU does not support the baseline.
const Kernels& select_best_kernels();

}  // namespace intarsia::kernels
