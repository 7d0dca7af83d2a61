#include "kernels/gemm/microkernel.h"
#include "kernels/quantization/int8_epilogue.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

template <int ElementSize>
struct Int8GemmTraits {
  using Params = Int8GemmParams;
  using A = std::byte;
  using B = std::byte;
  using Accumulator = Int32s;
  static constexpr int step = lane_bytes;
  static constexpr int vector_columns = lanes;
  static constexpr int lane_terms = lane_bytes / ElementSize;
  static constexpr bool has_tile(int /*vectors*/) { return true; }

  HWY_INLINE static Int32s init_accumulator(const Int8GemmParams& gemm, int vector) {
    return hn::LoadU(i32_tag, gemm.bias + vector * lanes);
  }
  HWY_INLINE static Int32s load_a(const std::byte* a) {
    int32_t lane = 0;
    hwy::CopyBytes<sizeof(lane)>(a, &lane);
    return hn::Set(i32_tag, lane);
  }
  HWY_INLINE static Int32s load_b(const std::byte* b) {
    return hn::LoadU(i32_tag, reinterpret_cast<const int32_t*>(b));
  }
  HWY_INLINE static Int32s multiply_add(Int32s a, Int32s b, Int32s accumulator) {
    return accumulate_dot_product<ElementSize>(a, b, accumulator);
  }

  template <int Rows, int Vectors>
  HWY_INLINE static void apply_epilogue(const Int8GemmParams& gemm, int64_t first_row, Int32s (&acc)[Rows][Vectors]) {
#if HWY_ARCH_X86
    // Separates the accumulators' live ranges from the epilogue's. Otherwise GCC spills them in the K loop.
    if constexpr (vector_registers == 32 && ElementSize == 2) {
      INTARSIA_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) asm volatile("" : "+v"(acc[i / Vectors][i % Vectors].raw));
    }
#endif
    if (ElementSize == 1 && gemm.row_offsets) {
      INTARSIA_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Int32s offset = hn::Set(i32_tag, gemm.row_offsets[first_row + row]);
        INTARSIA_UNROLL
        for (Int32s& accumulator : acc[row]) accumulator += offset;
      }
    }
    const int64_t stride = gemm.c.stride_bytes;
    std::byte* c = gemm.c.data + first_row * stride;
    if (gemm.c.requantizer.output == DataType::int32) return store_accumulators(acc, Rows, gemm.n, c, stride);
    RequantizingWriter<Vectors>(gemm.c.requantizer, 0, gemm.n).write(acc, Rows, c, stride);
  }
};

}  // namespace

template <int ElementSize>
void multiply_int8_panel(const Int8GemmParams& gemm) {
  if constexpr (ElementSize == 2 || has_int8_dot_product) multiply_panel<Int8GemmTraits<ElementSize>>(gemm);
}

template void multiply_int8_panel<1>(const Int8GemmParams& gemm);
template void multiply_int8_panel<2>(const Int8GemmParams& gemm);

}  // namespace intarsia::kernels::INTARSIA_ISA
