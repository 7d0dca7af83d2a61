if(NOT (INTARSIA_BUILD_ONNX AND INTARSIA_BUILD_TFLITE AND INTARSIA_BUILD_CPU))
  message(FATAL_ERROR "The tests need both importers and the cpu backend")
endif()

if(CMAKE_CROSSCOMPILING)
  set(GOOGLETEST_SOURCE_DIR /usr/src/googletest CACHE PATH "GoogleTest's sources, to build for the target")
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  set(CMAKE_POLICY_VERSION_MINIMUM 3.10)  # Debian's GoogleTest requests 3.5, which is deprecated.
  add_subdirectory(${GOOGLETEST_SOURCE_DIR} googletest EXCLUDE_FROM_ALL SYSTEM)
  # Suppress warnings in third-party code.
  target_compile_options(gtest PRIVATE -O0 -w)
  target_compile_options(gtest_main PRIVATE -w)
else()
  find_package(GTest REQUIRED)
endif()

# intarsia_test(<directory> <target>...): builds the files of tests/<directory> as one GoogleTest executable.
function(intarsia_test directory)
  string(REPLACE "/" "_" name ${directory})
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${directory}/*.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gtest_main)
  # GoogleTest's macros cost more to optimize than the tests take to run.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

intarsia_test(base intarsia_base)
intarsia_test(memory_planner intarsia_memory_planner)
intarsia_test(memory intarsia_memory)
intarsia_test(ir intarsia_ops)
intarsia_test(runtime intarsia)
set(digits_model ${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx)
add_subdirectory(stress)
intarsia_test(concurrency intarsia)
intarsia_test(backends/cpu intarsia_backends_cpu)
intarsia_test(api intarsia)
intarsia_test(c_api intarsia_c_api intarsia)
target_sources(c_api_test PRIVATE runtime/allocation_counter.cpp)

include(headers/headers.cmake)
include(docs/docs.cmake)
include(plugin/plugins.cmake)
include(examples/examples.cmake)

if(INTARSIA_BUILD_OPENCL)
  intarsia_test(backends/opencl intarsia manual_code OpenCL::OpenCL)
  target_compile_definitions(backends_opencl_test PRIVATE CL_TARGET_OPENCL_VERSION=120)
  add_dependencies(backends_opencl_test intarsia_opencl)
  add_test(NAME opencl_conformance COMMAND conformance_test $<TARGET_FILE:intarsia_opencl> --gtest_brief=1)

  add_library(simulated_gpu MODULE backends/opencl/simulated_gpu.c)
  target_compile_definitions(simulated_gpu PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(simulated_gpu PRIVATE -Wl,--no-as-needed OpenCL::OpenCL ${CMAKE_DL_LIBS})
  add_test(NAME opencl_conformance_on_simulated_gpu
           COMMAND conformance_test $<TARGET_FILE:intarsia_opencl> --gtest_brief=1)
  intarsia_test(backends/opencl/kernels intarsia_opencl_core)
  set_tests_properties(opencl_conformance_on_simulated_gpu backends_opencl_kernels
                       PROPERTIES ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:simulated_gpu>)
endif()

if(INTARSIA_SANITIZE)
  add_subdirectory(fuzz)
endif()
