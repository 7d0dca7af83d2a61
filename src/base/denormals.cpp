#include "base/denormals.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace intarsia {
namespace {

#if defined(__x86_64__)
constexpr uint64_t flush_bits = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero.
uint64_t get_floating_point_mode() { return _mm_getcsr(); }
void set_floating_point_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t flush_bits = uint64_t{1} << 24;  // FPCR's FZ, which covers inputs and results.
uint64_t get_floating_point_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_floating_point_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "Intarsia runs on x86-64 and Arm64"
#endif

}  // namespace

FlushDenormals::FlushDenormals() : saved_mode_(get_floating_point_mode()) {
  set_floating_point_mode(saved_mode_ | flush_bits);
}

FlushDenormals::~FlushDenormals() { set_floating_point_mode(saved_mode_); }

}  // namespace intarsia
