#include "ops/signal/mel_weight_matrix.h"

#include <cmath>

#include "base/error.h"
#include "ops/support/double_tensor.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types MelWeightMatrix::infer(const Inputs& inputs) const {
  for (size_t i = 0; i < 5; ++i) require_one_element(inputs, i);
  const auto bands = inputs.get_int64s(0);
  const auto length = inputs.get_int64s(1);
  if (!bands || !length) return {{dtype, {free_dim, free_dim}}};
  INTARSIA_REQUIRE(bands->front() >= 0 && length->front() >= 0,
                   "num_mel_bins and dft_length must be non-negative, got {} and {}", bands->front(), length->front());
  return {{dtype, {length->front() / 2 + 1, bands->front()}}};
}

void MelWeightMatrix::evaluate(const Inputs& inputs, Outputs outputs) const {
  DoubleTensor weights = DoubleTensor::make_filled(outputs[0].shape());
  const int64_t bands = weights.shape[1];
  const double lower_mel = std::log1p(inputs[3].get_double(0) / 700);
  const double upper_mel = std::log1p(inputs[4].get_double(0) / 700);
  const auto compute_edge_bin = [&](int64_t index) {
    const double hertz = 700 * std::expm1(lower_mel + (upper_mel - lower_mel) * index / (bands + 2));
    const double bin = std::floor((inputs[1].get_double(0) + 1) * hertz / inputs[2].get_double(0));
    INTARSIA_REQUIRE(bin >= 0 && bin <= weights.shape[0] - (index <= bands),
                     "lower_edge_hertz and upper_edge_hertz must be in [0, sample_rate / 2]");
    return static_cast<int64_t>(bin);
  };
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = compute_edge_bin(band);
    const int64_t center = compute_edge_bin(band + 1);
    const int64_t right = compute_edge_bin(band + 2);
    for (int64_t bin = left; bin < center; ++bin)
      weights.values[bin * bands + band] = 1.0 * (bin - left) / (center - left);
    weights.values[center * bands + band] = 1;
    for (int64_t bin = center; bin < right; ++bin)
      weights.values[bin * bands + band] = 1.0 * (right - bin) / (right - center);
  }
  outputs[0].set_doubles(weights.values);
}

Attributes MelWeightMatrix::attributes() const { return {{"dtype", std::string(name_of(dtype))}}; }

}  // namespace intarsia::ops
