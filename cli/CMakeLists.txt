file(GLOB sources CONFIGURE_DEPENDS */*.cpp */*.c)
# Everything except the argument parser. The fuzz targets also link this library.
add_library(intarsia_commands STATIC ${sources})
target_include_directories(intarsia_commands PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(intarsia_commands SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${MINIZIP_INCLUDE_DIR}
                           ${UTFCPP_INCLUDE_DIR})
target_link_libraries(intarsia_commands PUBLIC intarsia
                      PRIVATE Threads::Threads nlohmann_json::nlohmann_json ${MINIZIP_LIBRARY} ${ZLIB_LIBRARY})

add_executable(intarsia_cli main.cpp)
set_target_properties(intarsia_cli PROPERTIES OUTPUT_NAME intarsia RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(intarsia_cli PRIVATE intarsia_commands CLI11::CLI11)
# CLI11 and nlohmann-json take several times longer to compile with optimization, and neither is on a hot path.
set_source_files_properties(main.cpp report/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
# These files hold the per-pixel loops, which GCC vectorizes only at -O3.
set_source_files_properties(image/resample.cpp io/tensor_convert.cpp PROPERTIES COMPILE_OPTIONS -O3)
