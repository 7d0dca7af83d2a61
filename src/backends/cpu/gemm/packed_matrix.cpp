#include "backends/cpu/gemm/packed_matrix.h"

#include <algorithm>
#include <bit>

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

int64_t select_kr(int64_t column_count, int64_t k_size, int64_t contiguous_k, const kernels::Kernels& kernels) {
  int64_t best = 1;
  int64_t best_cost = k_size * ceil_div(column_count, kernels.lanes);
  for (const int64_t kr : {2, 4, kernels.lanes}) {
    const int64_t vectors = ceil_div(column_count * kr, kernels.lanes);
    if (contiguous_k < kr || vectors * kernels.lanes > kernels.gemm.nr ||
        !kernels::has_interleaved_tile(kr, vectors, kernels.lanes))
      continue;
    // In multiply-adds per row. Each step of the final horizontal reduction costs about two.
    const int64_t cost = k_size / contiguous_k * ceil_div(contiguous_k, kr) * vectors +
                         2 * (std::countr_zero<uint64_t>(kr) + vectors / 2);
    if (cost < best_cost) {
      best = kr;
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace

FloatPanelPacker::FloatPanelPacker(const WeightSource& source, int64_t nr, const kernels::Kernels& kernels)
    : source_(source),
      kernels_(kernels),
      channel_major_(source.taps > 1 ? std::min(kernels.lanes * source.taps, source.k) * nr * sizeof(float) : 0) {}

void FloatPanelPacker::pack(int64_t first_column, int64_t column_count, float* panel) const {
  const auto pack_k_range = [&](int64_t first, int64_t k_size, float* dst) {
    kernels_.gemm.pack(source_.data + (first * source_.k_stride + first_column * source_.n_stride) * sizeof(float),
                       k_size, source_.k_stride, column_count, source_.n_stride, dst);
  };
  const int64_t taps = source_.taps;
  if (taps == 1) return pack_k_range(0, source_.k, panel);
  // Reorders a few channels at a time to tap-major order, so that the intermediate buffer stays in L1.
  const int64_t channels = source_.k / taps;
  const int64_t width = round_up(column_count, kernels_.lanes);
  for (int64_t channel = 0; channel < channels; channel += kernels_.lanes) {
    const int64_t count = std::min<int64_t>(kernels_.lanes, channels - channel);
    pack_k_range(channel * taps, count * taps, channel_major_.as<float>());
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t c = 0; c < count; ++c) {
        std::copy_n(channel_major_.as<float>() + (c * taps + tap) * width, width,
                    panel + (tap * channels + channel + c) * width);
      }
    }
  }
}

PackedMatrix::PackedMatrix(const WeightSource& source, const kernels::Kernels& kernels,
                           std::optional<Transform> transform)
    : contiguous_k_(source.contiguous_k) {
  const int64_t group_columns = source.n / source.groups;
  const int64_t nr = source.nr > 0 ? source.nr : kernels.gemm.nr;
  const int64_t total_width = source.groups * round_up(group_columns, kernels.lanes);
  k_size_ = transform ? transform->planes * (source.k / source.taps) : source.k;
  bias_ = AlignedBuffer(total_width * sizeof(float));
  std::fill_n(bias_.as<float>(), total_width, 0.0F);
  float* bias = bias_.as<float>();
  for (int64_t first = 0; first < source.n; first += panels_.back().column_count) {
    const int64_t column_count = std::min(nr, group_columns - first % group_columns);
    if (source.bias) std::memcpy(bias, source.bias + first * sizeof(float), column_count * sizeof(float));
    panels_.push_back(
        {nullptr, bias, first / group_columns, first, column_count, round_up(column_count, kernels.lanes)});
    bias += panels_.back().width;
  }

  kr_ = select_kr(group_columns, k_size_, contiguous_k_, kernels);
  weights_ = get_or_pack_bytes(
      kr_ > 1 ? nullptr : source.cache, checked_mul(k_size_, total_width * sizeof(float)),
      [&](std::byte* destination) { pack_panels(source, kernels, transform, reinterpret_cast<float*>(destination)); });
  const auto* weights = weights_.as<float>();
  for (Panel& panel : panels_) {
    panel.weights = weights;
    weights += k_size_ * panel.width;
  }
  if (kr_ > 1) interleave_k(kernels, source.cache);
}

void PackedMatrix::pack_panels(const WeightSource& source, const kernels::Kernels& kernels,
                               const std::optional<Transform>& transform, float* weights) const {
  const int64_t channels = source.k / source.taps;
  const int64_t max_width = panels_[0].width;
  const AlignedBuffer tap_major(transform ? source.k * max_width * sizeof(float) : 0);
  const FloatPanelPacker packer(source, max_width, kernels);
  for (const Panel& panel : panels_) {
    float* destination = transform ? tap_major.as<float>() : weights;
    packer.pack(panel.first_column, panel.column_count, destination);
    if (transform) transform->apply(destination, channels * panel.width, weights);
    weights += k_size_ * panel.width;
  }
}

// The last `kr` block of a run is shifted back to end with the run, and has zero weights for the overlapping elements.
void PackedMatrix::interleave_k(const kernels::Kernels& kernels, PackedWeightCache* cache) {
  const int64_t run_count = k_size_ / contiguous_k_;
  const int64_t kr_block_size = round_up(panels_[0].column_count * kr_, kernels.lanes);
  const int64_t panel_size = run_count * ceil_div(contiguous_k_, kr_) * kr_block_size;
  const size_t bytes = panels_.size() * panel_size * sizeof(float);
  weights_ = get_or_pack_bytes(cache, bytes, [&](std::byte* weights) {
    std::memset(weights, 0, bytes);
    for (const Panel& panel : panels_) {
      float* interleaved = reinterpret_cast<float*>(weights) + panel.group * panel_size;
      for (int64_t k = 0; k < k_size_; ++k) {
        const int64_t run_index = k % contiguous_k_;
        const int64_t lane = run_index - std::min(run_index / kr_ * kr_, contiguous_k_ - kr_);
        float* destination =
            interleaved + (k / contiguous_k_ * ceil_div(contiguous_k_, kr_) + run_index / kr_) * kr_block_size + lane;
        for (int64_t n = 0; n < panel.column_count; ++n) destination[n * kr_] = panel.weights[k * panel.width + n];
      }
    }
  });
  AlignedBuffer biases(panels_.size() * kr_block_size * sizeof(float));
  std::memset(biases.data(), 0, biases.size());
  for (Panel& panel : panels_) {
    float* bias = biases.as<float>() + panel.group * kr_block_size;
    for (int64_t n = 0; n < panel.column_count; ++n) bias[n * kr_] = panel.bias[n];
    panel.weights = weights_.as<float>() + panel.group * panel_size;
    panel.bias = bias;
    panel.width = kr_block_size / kr_;
  }
  k_size_ = run_count * round_up(contiguous_k_, kr_);
  bias_ = std::move(biases);
}

}  // namespace intarsia::cpu
