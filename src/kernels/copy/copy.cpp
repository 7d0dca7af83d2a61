#include "kernels/copy/copy.h"

#include <cstring>

#include "kernels/simd/transpose.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

constexpr int64_t vector_bytes = lanes * sizeof(float);
constexpr int64_t block_bytes = 16;
// From this size, memcpy is faster because it aligns its stores.
constexpr int64_t memcpy_threshold_bytes = 2048;

template <typename T>
using Wider = hwy::MakeWide<T>;

/// Calls `body` with the tag of the widest vector that `count` elements fill, of at least `MinBytes`.
template <typename T, int64_t MinBytes, int64_t Bytes = vector_bytes, typename Body>
HWY_INLINE void dispatch_widest_vector(int64_t count, const Body& body) {
  if constexpr (Bytes > MinBytes) {
    if (count * int64_t{sizeof(T)} < Bytes) return dispatch_widest_vector<T, MinBytes, Bytes / 2>(count, body);
  }
  body(hn::CappedTag<T, Bytes / sizeof(T)>());
}

/// Calls `body(offset)` for each vector of `count` elements. The last overlaps its predecessor, so none is partial.
template <typename Tag, typename Body>
HWY_INLINE void for_each_vector(Tag tag, int64_t count, const Body& body) {
  const auto width = static_cast<int64_t>(hn::Lanes(tag));
  for (int64_t i = 0; i < count - width; i += width) body(i);
  body(count - width);
}

template <typename T, typename Body>
HWY_INLINE void for_each_on_axis(const CopyAxis axis, const void* src, void* dst, const Body& body) {
  for (int64_t i = 0; i < axis.count; ++i) {
    body(reinterpret_cast<const T*>(static_cast<const std::byte*>(src) + i * axis.source_stride_bytes),
         reinterpret_cast<T*>(static_cast<std::byte*>(dst) + i * axis.destination_stride_bytes));
  }
}

template <typename T, typename Body>
HWY_INLINE void for_each_row(const CopyBlock block, const void* src, void* dst, const Body& body) {
  for_each_on_axis<T>(block.planes, src, dst, [&](const T* source, T* destination) {
    for_each_on_axis<T>(block.rows, source, destination, body);
  });
}

/// Calls `loop` with a function that copies one run of `bytes`.
template <typename Loop>
HWY_INLINE void dispatch_run_copy(int64_t bytes, const Loop& loop) {
  if (bytes >= memcpy_threshold_bytes)
    return loop([=](const uint8_t* src, uint8_t* dst) { std::memcpy(dst, src, bytes); });
  dispatch_widest_vector<uint8_t, 1>(bytes, [&](auto tag) {
    constexpr int64_t width = hn::MaxLanes(decltype(tag)());
    const auto copy_vector = [=](const uint8_t* src, uint8_t* dst) { hn::StoreU(hn::LoadU(tag, src), tag, dst); };
    if (bytes == width) return loop(copy_vector);
    loop([=](const uint8_t* src, uint8_t* dst) {
      copy_vector(src, dst);
      if constexpr (width == vector_bytes) {
        for (int64_t i = width; i < bytes - width; i += width) copy_vector(src + i, dst + i);
      }
      copy_vector(src + bytes - width, dst + bytes - width);
    });
  });
}

HWY_FLATTEN void copy_runs(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  dispatch_run_copy(block.columns.count * block.columns.destination_stride_bytes,
                    [&](const auto& copy_run) { for_each_row<uint8_t>(block, src, dst, copy_run); });
}

HWY_FLATTEN void gather_runs(const std::byte* src, std::byte* dst, const GatherParams& arguments) {
  const GatherParams params = arguments;
  dispatch_run_copy(params.run_bytes, [&](const auto& copy_run) {
    for_each_on_axis<uint8_t>(params.rows, src, dst, [&](const uint8_t* source, uint8_t* destination) {
      for (int64_t i = 0; i < params.count; ++i)
        copy_run(source + params.offsets_bytes[i], destination + i * params.destination_stride_bytes);
    });
  });
}

template <typename T>
HWY_NOINLINE void copy_scalar(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  const bool has_short_rows = block.columns.count < 4 && block.rows.count > block.columns.count;
  const CopyAxis inner = has_short_rows ? block.rows : block.columns;
  for_each_row<T>({block.planes, has_short_rows ? block.columns : block.rows}, src, dst,
                  [&](const T* row, T* row_destination) {
                    for_each_on_axis<T>(inner, row, row_destination,
                                        [](const T* source, T* destination) { *destination = *source; });
                  });
}

template <typename T>
constexpr bool can_fill_block(int64_t count) {
  return count * int64_t{sizeof(T)} >= block_bytes;
}

template <typename T>
HWY_NOINLINE void transpose_planes(const std::byte* src, std::byte* dst, const CopyBlock& block);

template <typename T>
HWY_FLATTEN void fill_rows(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  const int64_t count = block.columns.count;
  if (!can_fill_block<T>(count)) {
    // Repeating each element of a run is equivalent to interleaving the run with itself.
    return block.rows.source_stride_bytes == sizeof(T) ? transpose_planes<T>(src, dst, block)
                                                       : copy_scalar<T>(src, dst, block);
  }
  dispatch_widest_vector<T, block_bytes>(count, [&](auto tag) {
    for_each_row<T>(block, src, dst, [&](const T* source, T* destination) {
      const auto value = hn::Set(tag, *source);
      for_each_vector(tag, count, [&](int64_t i) { hn::StoreU(value, tag, destination + i); });
    });
  });
}

template <typename T>
HWY_FLATTEN void copy_stride2(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  const int64_t count = block.columns.count;
  if (!can_fill_block<T>(count)) return copy_scalar<T>(src, dst, block);
  dispatch_widest_vector<T, block_bytes>(count, [&](auto tag) {
    const hn::Repartition<Wider<T>, decltype(tag)> pairs;
    for_each_row<T>(block, src, dst, [&](const T* source, T* destination) {
      for_each_vector(tag, count, [&](int64_t i) {
        // The upper half is loaded one element early, so that the load ends at the last source element.
        const auto shifted = hn::BitCast(pairs, hn::LoadU(tag, source + 2 * i + hn::Lanes(tag) - 1));
        const auto upper = hn::BitCast(tag, hn::ShiftRight<8 * sizeof(T)>(shifted));
        hn::StoreU(hn::ConcatEven(tag, upper, hn::LoadU(tag, source + 2 * i)), tag, destination + i);
      });
    });
  });
}

template <typename T, int Streams>
HWY_NOINLINE HWY_FLATTEN void interleave(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  const int64_t count = block.rows.count;
  const int64_t stream_stride = block.columns.source_stride_bytes / int64_t{sizeof(T)};
  dispatch_widest_vector<T, block_bytes>(count, [&](auto tag) {
    for_each_on_axis<T>(block.planes, src, dst, [&](const T* source, T* destination) {
      for_each_vector(tag, count, [&](int64_t i) {
        const auto load_stream = [&](int index) { return hn::LoadU(tag, source + index * stream_stride + i); };
        if constexpr (Streams == 2)
          hn::StoreInterleaved2(load_stream(0), load_stream(1), tag, destination + i * Streams);
        if constexpr (Streams == 3)
          hn::StoreInterleaved3(load_stream(0), load_stream(1), load_stream(2), tag, destination + i * Streams);
        if constexpr (Streams == 4)
          hn::StoreInterleaved4(load_stream(0), load_stream(1), load_stream(2), load_stream(3), tag,
                                destination + i * Streams);
      });
    });
  });
}

template <typename T, int Streams>
HWY_NOINLINE HWY_FLATTEN void deinterleave(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  const int64_t count = block.columns.count;
  const int64_t stream_stride = block.rows.destination_stride_bytes / int64_t{sizeof(T)};
  dispatch_widest_vector<T, block_bytes>(count, [&](auto tag) {
    for_each_on_axis<T>(block.planes, src, dst, [&](const T* source, T* destination) {
      for_each_vector(tag, count, [&](int64_t i) {
        hn::Vec<decltype(tag)> streams[Streams];
        if constexpr (Streams == 2) hn::LoadInterleaved2(tag, source + i * Streams, streams[0], streams[1]);
        if constexpr (Streams == 3) hn::LoadInterleaved3(tag, source + i * Streams, streams[0], streams[1], streams[2]);
        if constexpr (Streams == 4)
          hn::LoadInterleaved4(tag, source + i * Streams, streams[0], streams[1], streams[2], streams[3]);
        INTARSIA_UNROLL
        for (int stream = 0; stream < Streams; ++stream)
          hn::StoreU(streams[stream], tag, destination + stream * stream_stride + i);
      });
    });
  });
}

/// Like `transpose_square`, for 16-byte vectors of any element type, where interleaving is the cheaper shuffle.
template <typename Tag, int Side>
HWY_INLINE void transpose_block(Tag tag, hn::Vec<Tag> (&rows)[Side]) {
  INTARSIA_UNROLL
  for (int round = 1; round < Side; round *= 2) {
    hn::Vec<Tag> next[Side];
    INTARSIA_UNROLL
    for (int i = 0; i < Side / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + Side / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + Side / 2]);
    }
    INTARSIA_UNROLL
    for (int i = 0; i < Side; ++i) rows[i] = next[i];
  }
}

template <typename T, int Side>
HWY_NOINLINE HWY_FLATTEN void transpose_tiles(const std::byte* src, std::byte* dst, const CopyBlock& arguments) {
  const CopyBlock block = arguments;
  const hn::CappedTag<T, Side> tag;
  const int64_t source_stride = block.columns.source_stride_bytes / int64_t{sizeof(T)};
  const int64_t destination_stride = block.rows.destination_stride_bytes / int64_t{sizeof(T)};
  for_each_on_axis<T>(block.planes, src, dst, [&](const T* source, T* destination) {
    for (int64_t row_begin = 0; row_begin < block.rows.count; row_begin += Side) {
      for (int64_t column_begin = 0; column_begin < block.columns.count; column_begin += Side) {
        const int64_t row = min(row_begin, block.rows.count - Side);
        const int64_t column = min(column_begin, block.columns.count - Side);
        hn::Vec<decltype(tag)> tile[Side];
        INTARSIA_UNROLL
        for (int i = 0; i < Side; ++i) tile[i] = hn::LoadU(tag, source + (column + i) * source_stride + row);
        if constexpr (Side * sizeof(T) == block_bytes) {
          transpose_block(tag, tile);
        } else {
          transpose_square(tile);
        }
        INTARSIA_UNROLL
        for (int i = 0; i < Side; ++i) hn::StoreU(tile[i], tag, destination + (row + i) * destination_stride + column);
      }
    }
  });
}

/// The source is contiguous along `block.rows`, and the destination along `block.columns`.
template <typename T>
void transpose_planes(const std::byte* src, std::byte* dst, const CopyBlock& block) {
  constexpr int64_t size = sizeof(T);
  const int64_t rows = block.rows.count;
  const int64_t columns = block.columns.count;
  if constexpr (size == 1 || size == 4) {
    if (block.rows.destination_stride_bytes == columns * size && can_fill_block<T>(rows)) {
      if (columns == 2) return interleave<T, 2>(src, dst, block);
      if (columns == 3) return interleave<T, 3>(src, dst, block);
      if (columns == 4) return interleave<T, 4>(src, dst, block);
    }
    if (block.columns.source_stride_bytes == rows * size && can_fill_block<T>(columns)) {
      if (rows == 2) return deinterleave<T, 2>(src, dst, block);
      if (rows == 3) return deinterleave<T, 3>(src, dst, block);
      if (rows == 4) return deinterleave<T, 4>(src, dst, block);
    }
  }
  if constexpr (size == 4) {
    if (min(rows, columns) >= lanes) return transpose_tiles<float, lanes>(src, dst, block);
  }
  if (can_fill_block<T>(min(rows, columns))) return transpose_tiles<T, block_bytes / size>(src, dst, block);
  copy_scalar<T>(src, dst, block);
}

template <typename T>
CopyFunction select_typed_copy(const CopyBlock& block) {
  constexpr int64_t size = sizeof(T);
  if (block.columns.destination_stride_bytes != size) return copy_scalar<T>;
  if (block.columns.source_stride_bytes == size) return copy_runs;
  if (block.columns.source_stride_bytes == 0) return fill_rows<T>;
  if (block.rows.source_stride_bytes == size) return transpose_planes<T>;
  if constexpr (size == 1 || size == 4) {
    if (block.columns.source_stride_bytes == 2 * size) return copy_stride2<T>;
  }
  return copy_scalar<T>;
}

CopyFunction select_copy(const CopyBlock& block, int64_t element_size) {
  switch (element_size) {
    case 1: return select_typed_copy<uint8_t>(block);
    case 2: return select_typed_copy<uint16_t>(block);
    case 4: return select_typed_copy<uint32_t>(block);
    default: return select_typed_copy<uint64_t>(block);
  }
}

}  // namespace

extern constinit const CopyKernels copy_kernels = {select_copy, gather_runs};

}  // namespace intarsia::kernels::INTARSIA_ISA
