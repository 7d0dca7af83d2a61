# These settings have directory scope, so they never apply to a parent project that includes Intarsia.

if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Implicit FMA contraction would make rounding differ between CPUs; kernels use FMA explicitly.
# The two disabled warnings report idioms that the code uses throughout: designated initializers that omit fields, and
# comparisons of int64_t dimensions with size_t indices.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(INTARSIA_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

if(INTARSIA_SELF_CONTAINED)
  # Each binary has a private libstdc++, so it loads on a system with an older one, and can share a process with it.
  # libgcc_s stays shared: exceptions cross between binaries only if they use the same unwinder.
  add_link_options("$<$<LINK_LANGUAGE:CXX>:-static-libstdc++;LINKER:--exclude-libs,ALL>")
  # The arithmetic helpers come from the static libgcc, since an older libgcc_s lacks those for bfloat16.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")
endif()

# Flags for hot code and for kernels, in every build type.
set(hot_flags -O2)
set(kernel_flags -O2)
if(INTARSIA_SANITIZE)
  set(sanitizers address,undefined,fuzzer-no-link)
  add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -DINTARSIA_SANITIZE)
  add_link_options(-fsanitize=${sanitizers})
  # Instrumented code is slow to optimize, especially unrolled tiles, so kernels use only AddressSanitizer.
  set(hot_flags "")
  set(kernel_flags -O1 -fno-sanitize=undefined,fuzzer-no-link)
endif()
if(INTARSIA_SANITIZE OR CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=")
  link_libraries(hwy)  # Under a sanitizer, Highway's headers assert through its library.
endif()
