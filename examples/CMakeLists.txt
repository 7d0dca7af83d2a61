# The C and C++ examples. Intarsia's tests build them, and they are also a standalone project:
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=<install prefix>
cmake_minimum_required(VERSION 4.4)
project(intarsia_examples LANGUAGES C CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT TARGET intarsia::intarsia)
  find_package(intarsia REQUIRED)
endif()

find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
add_library(read_image STATIC image/read_image.c)
target_compile_features(read_image PRIVATE c_std_23)
target_include_directories(read_image SYSTEM PRIVATE ${STB_INCLUDE_DIR})

add_executable(classify cpp/classify.cpp)
target_link_libraries(classify PRIVATE intarsia::intarsia read_image)

add_executable(classify_c c/classify.c)
target_link_libraries(classify_c PRIVATE intarsia::intarsia read_image)

add_executable(camera cpp/camera.cpp)
target_link_libraries(camera PRIVATE intarsia::intarsia)

add_executable(memory_strategy cpp/memory_strategy.cpp)
target_link_libraries(memory_strategy PRIVATE intarsia::intarsia)
