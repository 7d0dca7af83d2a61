cmake_minimum_required(VERSION 4.4)
# compiler.cmake enables C and C++, so that a missing compiler produces the same error as an old one.
project(intarsia VERSION 0.1.0 LANGUAGES NONE
        DESCRIPTION "Runs ONNX and TFLite neural networks in little time and memory")

option(INTARSIA_BUILD_ONNX "Build the ONNX importer, which GraphBuilder also requires" ON)
option(INTARSIA_BUILD_TFLITE "Build the TFLite importer" ON)
option(INTARSIA_BUILD_CPU "Build the cpu backend; without it, models run on the slow reference backend" ON)
option(INTARSIA_BUILD_OPENCL "Build the OpenCL plug-in" ${PROJECT_IS_TOP_LEVEL})
option(INTARSIA_BUILD_CLI "Build the intarsia CLI" ${PROJECT_IS_TOP_LEVEL})
option(INTARSIA_BUILD_PYTHON "Build the Python module" OFF)
option(INTARSIA_BUILD_TESTS "Build the tests and examples" OFF)
option(INTARSIA_BUILD_BENCHMARKS "Build the kernel benchmarks" OFF)
option(INTARSIA_INSTALL "Add the rules that install and package Intarsia" ${PROJECT_IS_TOP_LEVEL})
option(INTARSIA_SELF_CONTAINED "Link libstdc++, minizip and zlib statically" OFF)
option(INTARSIA_SANITIZE "Build with ASan and UBSan, and add the fuzz targets; needs Clang" OFF)
option(INTARSIA_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug, RelWithDebInfo or MinSizeRel")
  # -O2 instead of -O3: kernels unroll their loops explicitly, and tests and benchmarks use this level.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags for C++ in a Release build")
endif()

# The sources use no C++ modules, and scanning for them would disable unity builds.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/flags.cmake)
include(cmake/instruction_sets.cmake)
include(cmake/layers.cmake)
add_subdirectory(src)

if(INTARSIA_BUILD_OPENCL)
  add_subdirectory(plugins/opencl)
endif()

if(INTARSIA_BUILD_CLI)
  add_subdirectory(cli)
endif()

if(INTARSIA_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(INTARSIA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(INTARSIA_BUILD_BENCHMARKS)
  add_subdirectory(bench/kernels)
  if(INTARSIA_BUILD_OPENCL)
    add_subdirectory(bench/opencl)
  endif()
endif()

if(SKBUILD)
  include(cmake/wheel.cmake)
elseif(INTARSIA_INSTALL)
  include(cmake/install.cmake)
endif()
