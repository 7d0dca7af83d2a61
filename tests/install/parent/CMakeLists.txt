# A project that adds Intarsia as a subdirectory, with every optional component disabled.
cmake_minimum_required(VERSION 4.4)
project(parent LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)  # Linking Intarsia must raise it.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(INTARSIA_BUILD_ONNX OFF)
set(INTARSIA_BUILD_TFLITE OFF)
set(INTARSIA_BUILD_CPU OFF)
add_subdirectory(../../.. intarsia)

add_executable(parent main.cpp)
target_link_libraries(parent PRIVATE intarsia::intarsia)
