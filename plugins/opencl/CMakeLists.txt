# Only plugin.h's table crosses to the core. The plug-in links private copies of the operators' shape arithmetic.

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.cl kernels/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(embedded "#pragma once\n")
foreach(file IN LISTS kernel_files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND embedded "inline constexpr const char* ${name}_source = R\"cl(${text})cl\";\n")
endforeach()
file(CONFIGURE OUTPUT kernel_sources.h CONTENT "@embedded@" @ONLY)

# All but the entry point, which the GEMM tuning benchmark links too.
file(GLOB sources CONFIGURE_DEPENDS device/*.cpp launches/*.cpp lowering/*.cpp ops/*.cpp)
add_library(intarsia_opencl_core STATIC ${sources})
target_include_directories(intarsia_opencl_core PUBLIC ${PROJECT_SOURCE_DIR}/plugins PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(intarsia_opencl_core PUBLIC CL_TARGET_OPENCL_VERSION=120)
# The driver compiles the kernels, and this code only enqueues them.
target_compile_options(intarsia_opencl_core PUBLIC -O1)
target_link_libraries(intarsia_opencl_core PUBLIC intarsia_ops OpenCL::OpenCL)

add_library(intarsia_opencl MODULE plugin.cpp)
set_target_properties(intarsia_opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/intarsia)
target_link_libraries(intarsia_opencl PRIVATE intarsia_opencl_core)
# Drivers leave threads running, so they must never be unloaded.
target_link_options(intarsia_opencl PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete LINKER:--no-undefined)
