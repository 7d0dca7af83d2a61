find_package(benchmark REQUIRED)

add_library(intarsia_peak_flops STATIC peak_flops.cpp)
target_link_libraries(intarsia_peak_flops PUBLIC intarsia_kernels)
# Each float instruction set gets its own copy of the loop, compiled with the same options as its kernels.
foreach(isa baseline avx2 avx512)
  if(TARGET intarsia_kernels_${isa})
    set(objects intarsia_peak_flops_${isa})
    add_library(${objects} OBJECT peak_fma_loop.cpp)
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
      get_target_property(value intarsia_kernels_${isa} ${property})
      set_property(TARGET ${objects} PROPERTY ${property} "${value}")
    endforeach()
    target_include_directories(${objects} SYSTEM PRIVATE ${HWY_INCLUDE_DIR})
    target_sources(intarsia_peak_flops PRIVATE $<TARGET_OBJECTS:${objects}>)
  endif()
endforeach()

add_executable(intarsia_ceiling ceiling.cpp)
target_link_libraries(intarsia_ceiling PRIVATE intarsia_peak_flops)

add_executable(intarsia_gemm_bench gemm_bench.cpp)
target_link_libraries(intarsia_gemm_bench PRIVATE intarsia_backends_cpu intarsia_peak_flops benchmark::benchmark_main)
