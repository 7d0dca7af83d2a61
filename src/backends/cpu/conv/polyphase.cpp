#include "backends/cpu/conv/polyphase.h"

#include <algorithm>
#include <numeric>

#include "base/checked_math.h"

namespace intarsia::cpu {

int64_t Phase::get_source_tap(const ops::WindowAxis& axis, int64_t r, int64_t t) const {
  const int64_t distance = residue + r + (input_offset - t * dilation) * axis.stride;
  return distance % axis.dilation == 0 && distance < axis.span() ? distance / axis.dilation : -1;
}

std::vector<Phase> split_into_phases(const ops::WindowAxis& axis, bool is_merged) {
  if (is_merged) return {{0, axis.stride, ceil_div(axis.kernel, axis.stride), 1, (axis.kernel - 1) / axis.stride}};
  std::vector<Phase> phases(axis.stride, Phase{.taps = 0});
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    Phase& phase = phases[tap * axis.dilation % axis.stride];
    phase.input_offset = tap * axis.dilation / axis.stride;
    ++phase.taps;
  }
  for (int64_t r = 0; r < axis.stride; ++r) {
    phases[r].residue = r;
    if (phases[r].taps > 1) phases[r].dilation = axis.dilation / std::gcd(axis.dilation, axis.stride);
    // A phase without taps must still write the bias.
    phases[r].taps = std::max<int64_t>(phases[r].taps, 1);
  }
  return phases;
}

ResolvedPhase::ResolvedPhase(const Phase& phase, const ops::WindowAxis& axis) : window(phase.window()) {
  // Start at the first uncropped output, or earlier if that would require negative padding.
  const int64_t cropped = axis.pad_begin - phase.residue - (phase.residues - 1);
  const int64_t q = std::min(cropped > 0 ? ceil_div(cropped, axis.stride) : cropped / axis.stride, phase.input_offset);
  first = q * axis.stride + phase.residue - axis.pad_begin;
  window.input = axis.input;
  window.output = ceil_div(std::max<int64_t>(axis.output - first, 0), axis.stride);
  window.pad_begin = phase.input_offset - q;
  end = window.output == 0 ? 0 : first + (window.output - 1) * axis.stride + phase.residues;
}

}  // namespace intarsia::cpu
