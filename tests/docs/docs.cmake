# Extracts the documentation's C and C++ examples into files that the tests include. See extract_code.cmake.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(PREPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set(checked_examples graph_builder handles opencl planner rewrite_pattern running)
set(output_directory ${PROJECT_BINARY_DIR}/generated/docs/manual)
foreach(name c others ${checked_examples})
  list(APPEND extracted ${output_directory}/${name}.h ${output_directory}/${name}.inc)
endforeach()
add_custom_command(
  OUTPUT ${output_directory}/stamp
  BYPRODUCTS ${extracted}
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" "-DCHECKED=${checked_examples}" -DOUT=${output_directory} -P
          ${CMAKE_CURRENT_LIST_DIR}/extract_code.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${output_directory}/stamp
  DEPENDS ${pages} ${CMAKE_CURRENT_LIST_DIR}/extract_code.cmake
  VERBATIM)
add_custom_target(extract_manual_code DEPENDS ${output_directory}/stamp)
add_library(manual_code INTERFACE)
add_dependencies(manual_code extract_manual_code)
target_include_directories(manual_code INTERFACE ${PROJECT_BINARY_DIR}/generated/docs)
# An example may declare a variable only to show its type.
target_compile_options(manual_code INTERFACE -Wno-unused-variable -Wno-unused-but-set-variable)

intarsia_test(docs intarsia_api manual_code)
target_compile_definitions(docs_test PRIVATE INTARSIA_OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md"
                                             INTARSIA_CURRENT_OPERATORS_PAGE="${PROJECT_BINARY_DIR}/operators.md")

add_executable(docs_c_test docs/c_code.c)
target_link_libraries(docs_c_test PRIVATE intarsia manual_code)
set_target_properties(docs_c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF COMPILE_OPTIONS -Wpedantic)
add_test(NAME docs_c COMMAND docs_c_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
