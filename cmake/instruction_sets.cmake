# Compiles the subdirectories of src/kernels once for each instruction set, with its own flags and namespace, into `target`.
# FLOAT <isa>: for a set that adds only integer instructions. Compiles the int8_* kernels, and reuses <isa>'s float ones.
# ONLY <file>: compiles only that source file.
function(intarsia_add_instruction_set target isa)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "FLOAT;ONLY" "FLAGS")
  set(kernels ${PROJECT_SOURCE_DIR}/src/kernels)
  if(arg_ONLY)
    set(sources ${kernels}/${arg_ONLY})
  elseif(arg_FLOAT)
    file(GLOB sources CONFIGURE_DEPENDS ${kernels}/*/int8_*.cpp ${kernels}/simd/kernel_table.cpp)
  else()
    set(arg_FLOAT ${isa})
    file(GLOB sources CONFIGURE_DEPENDS ${kernels}/*/*.cpp)
  endif()
  set(objects ${target}_${isa})
  add_library(${objects} OBJECT ${sources})
  target_include_directories(${objects} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  target_include_directories(${objects} SYSTEM PRIVATE ${HWY_INCLUDE_DIR})
  # Only the flags select the instructions. Highway's target attributes require more CPU features with each release.
  target_compile_definitions(${objects} PRIVATE INTARSIA_ISA=${isa} INTARSIA_FLOAT_ISA=${arg_FLOAT}
                                                HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES HWY_DISABLE_ATTR)
  # Always optimized: a tile's accumulators are in registers only once its loops are unrolled.
  target_compile_options(${objects} PRIVATE ${kernel_flags} ${arg_FLAGS})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  set_property(GLOBAL APPEND PROPERTY INTARSIA_OBJECTS $<TARGET_OBJECTS:${objects}>)
endfunction()

function(intarsia_add_instruction_sets target)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
    set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    intarsia_add_instruction_set(${target} baseline FLAGS -msse4.2)
    intarsia_add_instruction_set(${target} avx2 FLAGS ${avx2})
    intarsia_add_instruction_set(${target} avx512 FLAGS ${avx512})
    intarsia_add_instruction_set(${target} avx512_vnni FLOAT avx512 FLAGS ${avx512} -mavx512vnni)
    intarsia_add_instruction_set(${target} avx512_bf16 ONLY gemm/x86/bf16_gemm.cpp FLAGS ${avx512} -mavx512bf16)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    # This macro disables Highway's runtime dispatch, and with it the AES requirement. A Raspberry Pi 4 has no AES.
    # GCC's scheduling before register allocation hoists loads until a full tile spills.
    set(neon -DTOOLCHAIN_MISS_SYS_AUXV_H $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
    intarsia_add_instruction_set(${target} baseline FLAGS ${neon})
    intarsia_add_instruction_set(${target} dotprod FLOAT baseline FLAGS ${neon} -march=armv8.2-a+dotprod)
  else()
    message(FATAL_ERROR "The cpu backend has kernels for x86-64 and Arm64, not for ${CMAKE_SYSTEM_PROCESSOR}")
  endif()
endfunction()
