intarsia_layer(base LINKS Threads::Threads)
target_include_directories(intarsia_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(base/hash.cpp PROPERTIES COMPILE_OPTIONS "${kernel_flags}")

intarsia_layer(memory_planner USES base)
target_compile_options(intarsia_memory_planner PRIVATE ${hot_flags})

intarsia_layer(memory USES base)

intarsia_layer(ir USES base)

intarsia_layer(ops USES ir)

intarsia_layer(import/onnx IF INTARSIA_BUILD_ONNX USES ops)
if(INTARSIA_BUILD_ONNX)
  target_include_directories(intarsia_import_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
endif()

intarsia_layer(import/tflite IF INTARSIA_BUILD_TFLITE USES ops)
if(INTARSIA_BUILD_TFLITE)
  set(schema_directory ${PROJECT_BINARY_DIR}/generated/tflite)
  add_custom_command(
    OUTPUT ${schema_directory}/schema_generated.h
    COMMAND ${FLATC} --cpp --scoped-enums -o ${schema_directory} ${CMAKE_CURRENT_SOURCE_DIR}/import/tflite/schema.fbs
    DEPENDS import/tflite/schema.fbs)
  target_sources(intarsia_import_tflite PRIVATE ${schema_directory}/schema_generated.h)
  target_include_directories(intarsia_import_tflite SYSTEM PUBLIC ${schema_directory} ${FLATBUFFERS_INCLUDE_DIR})
  # This definition makes FlatBuffers header-only.
  target_compile_definitions(intarsia_import_tflite PUBLIC FLATBUFFERS_LOCALE_INDEPENDENT=0)
endif()

intarsia_layer(passes USES ops)

intarsia_layer(backends/interface USES ir)

intarsia_layer(backends/plugin_host USES backends/interface ops memory LINKS ${CMAKE_DL_LIBS})

intarsia_layer(backends/reference USES backends/interface)

intarsia_layer(kernels IF INTARSIA_BUILD_CPU USES base SOURCES kernels/dispatch.cpp kernels/cpu_info.cpp)
intarsia_layer(backends/cpu IF INTARSIA_BUILD_CPU USES backends/interface kernels ops)
if(INTARSIA_BUILD_CPU)
  intarsia_add_instruction_sets(intarsia_kernels)
  target_compile_options(intarsia_backends_cpu PRIVATE ${hot_flags})
endif()

intarsia_layer(runtime USES backends/interface ops memory memory_planner)

intarsia_layer(api USES runtime passes import/onnx import/tflite backends/cpu backends/plugin_host backends/reference)
target_compile_definitions(intarsia_api PRIVATE INTARSIA_VERSION="${PROJECT_VERSION}")
foreach(option INTARSIA_BUILD_ONNX INTARSIA_BUILD_TFLITE INTARSIA_BUILD_CPU)
  target_compile_definitions(intarsia_api PRIVATE ${option}=$<BOOL:${${option}}>)
endforeach()

# The C API uses only the public headers.
intarsia_layer(c_api)

# The library that users link: every layer's objects behind the public headers.
get_property(objects GLOBAL PROPERTY INTARSIA_OBJECTS)
add_library(intarsia ${objects})
add_library(intarsia::intarsia ALIAS intarsia)
# Until 1.0, each minor version may change the ABI.
set_target_properties(intarsia PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                                          SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# The public headers need only C++20.
target_compile_features(intarsia PUBLIC cxx_std_20)
target_include_directories(intarsia PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(intarsia PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The build ID is part of the packed weight cache's key.
target_link_options(intarsia PUBLIC LINKER:--build-id)

if(BUILD_SHARED_LIBS)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(intarsia PRIVATE LINKER:--version-script=${exports})
  set_target_properties(intarsia PROPERTIES LINK_DEPENDS ${exports})
else()
  target_link_libraries(intarsia INTERFACE "$<$<LINK_LANGUAGE:C>:stdc++;m>")
endif()
