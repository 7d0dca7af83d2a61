#include "kernels/dispatch.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>
#include <string>

#include "base/error.h"

namespace intarsia::kernels {

#define INTARSIA_DECLARE_TABLE(isa) \
  namespace isa {                   \
  extern const Kernels table;       \
  }

INTARSIA_DECLARE_TABLE(baseline)

#if defined(__x86_64__)
INTARSIA_DECLARE_TABLE(avx2)
INTARSIA_DECLARE_TABLE(avx512)
INTARSIA_DECLARE_TABLE(avx512_vnni)

namespace {

// Each instruction set is a superset of the preceding ones.
constexpr std::array kernel_tables = {&baseline::table, &avx2::table, &avx512::table, &avx512_vnni::table};

size_t count_supported_isas() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2")) return 0;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return 1;
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return 2;
  }
  return __builtin_cpu_supports("avx512vnni") ? 4 : 3;
}

}  // namespace
#else
INTARSIA_DECLARE_TABLE(dotprod)

namespace {

constexpr std::array kernel_tables = {&baseline::table, &dotprod::table};

size_t count_supported_isas() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? 2 : 1; }

}  // namespace
#endif

std::span<const Kernels* const> get_supported_kernels() { return {kernel_tables.data(), count_supported_isas()}; }

const Kernels& select_best_kernels() {
  size_t count = count_supported_isas();
  if (count == 0) fail(ErrorCode::unsupported, "the cpu backend requires SSE4.2, which this CPU does not support");
  if (const char* max_isa = std::getenv("INTARSIA_ISA"); max_isa && *max_isa) {
    const auto* found = std::ranges::find(kernel_tables, std::string_view(max_isa), &Kernels::isa);
    if (found == kernel_tables.end()) {
      const std::string names =
          kernel_tables | std::views::transform([](const Kernels* table) { return std::string_view(table->isa); }) |
          std::views::join_with(std::string_view(", ")) | std::ranges::to<std::string>();
      fail(ErrorCode::invalid_argument, "INTARSIA_ISA=\"{}\" is invalid; expected one of {}", max_isa, names);
    }
    count = std::min<size_t>(count, found - kernel_tables.begin() + 1);
  }
  return *kernel_tables[count - 1];
}

}  // namespace intarsia::kernels
