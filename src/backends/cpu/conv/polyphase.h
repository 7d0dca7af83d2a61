#pragma once

#include "ops/support/window.h"

/// Polyphase decomposition of a transposed convolution. Along each axis, outputs that are one stride apart use the same
/// subset of taps. Each such phase is a regular convolution that writes an interleaved subset of the output.
namespace intarsia::cpu {

/// Before padding is cropped, for r in [residue, residue + residues):
///   output[q * stride + r] = sum over t of input[q - input_offset + t * dilation] *
///                            filter[(r + (input_offset - t * dilation) * stride) / operator dilation]
struct Phase {
  int64_t residue = 0;
  int64_t residues = 1;
  int64_t taps = 1;
  int64_t dilation = 1;
  int64_t input_offset = 0;

  /// Returns the operator's tap index for residue `residue + r` and phase tap `t`, or -1 if there is none.
  int64_t get_source_tap(const ops::WindowAxis& axis, int64_t r, int64_t t) const;
  /// The input size, output size and padding are unset.
  ops::WindowAxis window() const { return {.kernel = taps, .dilation = dilation}; }
};

/// If `is_merged`, returns one phase that computes all residues as extra output channels; `axis.dilation` must be 1.
std::vector<Phase> split_into_phases(const ops::WindowAxis& axis, bool is_merged);

/// A phase with known input and output sizes.
struct ResolvedPhase {
  ResolvedPhase(const Phase& phase, const ops::WindowAxis& axis);

  ops::WindowAxis window;
  int64_t first;  ///< The phase's outputs are in [first, end), which may extend outside the output tensor.
  int64_t end;
};

}  // namespace intarsia::cpu
