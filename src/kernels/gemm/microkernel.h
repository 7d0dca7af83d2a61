#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/lane_microkernel.h"

/// The GEMM microkernel, shared by all element types. `Traits` supplies the type-specific parts:
///
///   Params                                  a, a_layout, packed_b, n, prefetch_address, prefetch_bytes
///   A, B, Accumulator                       the element types of A and B, and the accumulator vector type
///   step                                    elements of a row of A consumed per multiply-add
///   vector_columns                          columns per vector of B, each with `step` elements
///   has_tile(vectors)                       whether to instantiate the tile for a panel of `vectors` vectors
///   init_accumulator(params, vector)        returns an accumulator's initial value
///   load_b(b), load_a(a), multiply_add(a, b, accumulator)
///   lane_terms                              optional: products per 32-bit lane; enables multiply-by-element
///   apply_epilogue(params, first_row, acc)  converts and stores a tile's accumulators
namespace intarsia::kernels::INTARSIA_ISA {

// 32 registers hold 6 x 4 accumulators, 4 vectors of B and a broadcast of A; 16 hold 6 x 2, 2 and 1.
// With multiply-by-element, 32 registers hold 6 x 4 accumulators, one vector per row of A, and 2 vectors of B.
inline constexpr int panel_vectors = vector_registers / 8;

// A narrower panel uses more rows: two FMA pipes with latency 4 need eight accumulators. More than eight rows would
// exhaust the general-purpose registers.
constexpr int get_mr(int vectors) { return vectors == panel_vectors || (has_lane_multiply && vectors == 3) ? 6 : 8; }

/// Returns the number of prefetches per K step. A narrow single-step tile has no free load port.
template <typename Traits>
constexpr int get_prefetch_count(int vectors) {
  if constexpr (requires { Traits::get_prefetch_count(vectors); }) return Traits::get_prefetch_count(vectors);
  return vectors == panel_vectors ? 1 : 0;
}

/// Iteration state over the rows of A, carried from tile to tile.
template <typename Traits>
struct RowCursor {
  const typename Traits::A* a;
  int64_t inner_remaining;
  int64_t row = 0;
  uintptr_t prefetch_address;
  int64_t prefetch_step = 0;
};

// For small K, the overhead around the inner loop is significant. `params` and `cursor` stay in memory, which leaves
// the general-purpose registers for the row pointers.
template <typename Traits, int Rows, int Vectors>
HWY_NOINLINE void run_gemm_microkernel(const typename Traits::Params& params, RowCursor<Traits>& cursor,
                                       int64_t tile_count) {
  constexpr int b_step = Traits::vector_columns * Traits::step;
  constexpr int prefetch_count = get_prefetch_count<Traits>(Vectors);
  const LhsLayout& a_layout = params.a_layout;
  do {
    const typename Traits::A* a[Rows];
    const typename Traits::A* next = cursor.a;
    if (HWY_LIKELY(cursor.inner_remaining > Rows)) {
      cursor.inner_remaining -= Rows;
      INTARSIA_UNROLL
      for (int m = 0; m < Rows; ++m, next = hide_from_optimizer(next + a_layout.stride)) a[m] = next;
    } else {
      INTARSIA_UNROLL
      for (int m = 0; m < Rows; ++m) {
        a[m] = next;
        next += a_layout.stride;
        if (--cursor.inner_remaining > 0) continue;
        cursor.inner_remaining = a_layout.inner_count;
        next += a_layout.outer_stride - a_layout.inner_count * a_layout.stride;
      }
    }
    cursor.a = next;

    typename Traits::Accumulator acc[Rows][Vectors];
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const typename Traits::Accumulator initial = Traits::init_accumulator(params, v);
      INTARSIA_UNROLL
      for (int m = 0; m < Rows; ++m) acc[m][v] = initial;
    }

    const typename Traits::B* b = params.packed_b;
    uintptr_t prefetch_address = cursor.prefetch_address;
    const Segment* segment = a_layout.segments;
    const Segment* const segments_end = segment + a_layout.segment_count;
    do {
      const int64_t end = segment->end;
      int64_t k = segment->begin;
      if constexpr (MultipliesByLane<Traits>) {
        const auto prefetch = [&] {
          if constexpr (prefetch_count > 0)
            prefetch_to_l2(prefetch_address = hide_from_optimizer(prefetch_address + cursor.prefetch_step));
        };
        multiply_by_lane<Traits, lanes>(a, k, end, b, acc, prefetch);
        multiply_by_lane<Traits, 1>(a, k, end, b, acc, prefetch);
        continue;
      }
      do {
        decltype(Traits::load_b(b)) weights[Vectors];
        INTARSIA_UNROLL
        for (int v = 0; v < Vectors; ++v) weights[v] = Traits::load_b(b + v * b_step);
        b = hide_from_optimizer(b + Vectors * b_step);
        INTARSIA_UNROLL
        for (int i = 0; i < prefetch_count; ++i)
          prefetch_to_l2(prefetch_address = hide_from_optimizer(prefetch_address + cursor.prefetch_step));
        INTARSIA_UNROLL
        for (int m = 0; m < Rows; ++m) {
          const auto element = Traits::load_a(a[m] + k);
          INTARSIA_UNROLL
          for (int v = 0; v < Vectors; ++v) acc[m][v] = Traits::multiply_add(element, weights[v], acc[m][v]);
        }
        k = hide_from_optimizer(k + Traits::step);
      } while (k < end);
    } while (++segment != segments_end);
    if constexpr (prefetch_count > 0) cursor.prefetch_address = prefetch_address;

    Traits::apply_epilogue(params, cursor.row, acc);
    cursor.row += Rows;
  } while (--tile_count > 0);
}

template <typename Traits, int Vectors, int Rows = get_mr(Vectors)>
HWY_INLINE void dispatch_microkernel(int64_t row_count, const typename Traits::Params& params,
                                     RowCursor<Traits>& cursor, int64_t tile_count) {
  if (row_count == Rows) return run_gemm_microkernel<Traits, Rows, Vectors>(params, cursor, tile_count);
  if constexpr (Rows > 1) dispatch_microkernel<Traits, Vectors, Rows - 1>(row_count, params, cursor, tile_count);
}

template <typename Traits, int Vectors>
void multiply_rows(const typename Traits::Params& params) {
  constexpr int64_t mr = get_mr(Vectors);
  const int64_t row_count = params.a_layout.count;
  RowCursor<Traits> cursor{.a = params.a,
                           .inner_remaining = params.a_layout.inner_count,
                           .prefetch_address = reinterpret_cast<uintptr_t>(params.packed_b)};
  // With one or two rows the GEMM is memory-bound, and a prefetch stream only slows it down.
  if (params.prefetch_address && row_count > 2) {
    int64_t k_size = 0;
    for (int64_t i = 0; i < params.a_layout.segment_count; ++i) {
      k_size += params.a_layout.segments[i].end - params.a_layout.segments[i].begin;
    }
    // Distribute the prefetches over the whole call, at most one cache line apart, so that they never queue.
    const int64_t total_prefetches =
        (row_count + mr - 1) / mr * (k_size / Traits::step) * get_prefetch_count<Traits>(Vectors);
    cursor.prefetch_address = reinterpret_cast<uintptr_t>(params.prefetch_address);
    cursor.prefetch_step = min(64, params.prefetch_bytes / max(total_prefetches, 1) + 1);
  }

  // A last tile of one or two rows would be latency-bound, so the last two tiles split their rows evenly.
  const int64_t full_tiles = row_count % mr == 0 ? row_count / mr : max(row_count / mr - 1, 0);
  const int64_t remainder = row_count - full_tiles * mr;
  const int64_t last_tile_rows = remainder > mr ? remainder / 2 : remainder;
  if (full_tiles > 0) run_gemm_microkernel<Traits, mr, Vectors>(params, cursor, full_tiles);
  if (remainder > last_tile_rows) dispatch_microkernel<Traits, Vectors>(remainder - last_tile_rows, params, cursor, 1);
  if (last_tile_rows > 0) dispatch_microkernel<Traits, Vectors>(last_tile_rows, params, cursor, 1);
}

template <typename Traits, int Vectors = panel_vectors>
void multiply_panel(const typename Traits::Params& params) {
  if constexpr (Traits::has_tile(Vectors)) {
    if (params.n > (Vectors - 1) * Traits::vector_columns) return multiply_rows<Traits, Vectors>(params);
  }
  if constexpr (Vectors > 1) multiply_panel<Traits, Vectors - 1>(params);
}

}  // namespace intarsia::kernels::INTARSIA_ISA
