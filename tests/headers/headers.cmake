# The public headers must compile as C++20, and those of the C API and the plug-in ABI as C99.
file(GLOB cpp_includes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/intarsia/*.h)
list(TRANSFORM cpp_includes REPLACE ".+" "#include <\\0>\n")
string(JOIN "" cpp_includes ${cpp_includes})
file(CONFIGURE OUTPUT public_headers.cpp CONTENT "@cpp_includes@" @ONLY)
file(CONFIGURE OUTPUT public_headers.c CONTENT "#include <intarsia/c_api.h>\n#include <intarsia/plugin.h>\n")

add_library(public_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/public_headers.cpp
                                  ${CMAKE_CURRENT_BINARY_DIR}/public_headers.c)
target_include_directories(public_headers PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(public_headers PROPERTIES CXX_STANDARD 20 C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
target_compile_options(public_headers PRIVATE -Wpedantic)
