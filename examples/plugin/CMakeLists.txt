# A plug-in needs only Intarsia's headers, and does not link the library:
#   cmake -S examples/plugin -B build/sample -DCMAKE_PREFIX_PATH=<install prefix>
cmake_minimum_required(VERSION 4.4)
project(sample_plugin LANGUAGES C)

find_path(INTARSIA_INCLUDE_DIR intarsia/plugin.h REQUIRED)
find_package(Threads REQUIRED)

add_library(sample_plugin MODULE sample_plugin.c)
target_compile_features(sample_plugin PRIVATE c_std_23)
target_include_directories(sample_plugin PRIVATE ${INTARSIA_INCLUDE_DIR})
target_link_libraries(sample_plugin PRIVATE Threads::Threads)
