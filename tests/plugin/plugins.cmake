set(INTARSIA_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/plugin ${PROJECT_BINARY_DIR}/examples/plugin)

add_library(variant_plugin MODULE plugin/variants/variant_plugin.c)
target_include_directories(variant_plugin PRIVATE ${INTARSIA_INCLUDE_DIR})
target_link_libraries(variant_plugin PRIVATE Threads::Threads)

intarsia_test(plugin intarsia ${CMAKE_DL_LIBS})
target_compile_definitions(plugin_test PRIVATE SAMPLE_PLUGIN="$<TARGET_FILE:sample_plugin>"
                                               VARIANT_PLUGIN="$<TARGET_FILE:variant_plugin>")
add_dependencies(plugin_test sample_plugin variant_plugin)

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.cpp)
add_executable(conformance_test ${conformance_sources})
target_link_libraries(conformance_test PRIVATE intarsia GTest::gtest)
target_compile_options(conformance_test PRIVATE -O0)

add_test(NAME device_plugin_conformance COMMAND conformance_test $<TARGET_FILE:variant_plugin> --gtest_brief=1)
set_tests_properties(device_plugin_conformance PROPERTIES ENVIRONMENT INTARSIA_TEST_VARIANT=device)

# Builds the sample as a plug-in author would: as a separate project, against the installed headers only.
set(install_prefix ${CMAKE_CURRENT_BINARY_DIR}/out_of_tree)
add_test(NAME install_headers
         COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component headers --prefix ${install_prefix})
add_test(NAME sample_plugin_conformance
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${PROJECT_SOURCE_DIR}/examples/plugin ${install_prefix}/sample
                 --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_PREFIX_PATH=${install_prefix}
                 -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}
                 --test-command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:conformance_test>
                 ./libsample_plugin.so --gtest_brief=1)
set_tests_properties(install_headers PROPERTIES FIXTURES_SETUP headers)
set_tests_properties(sample_plugin_conformance PROPERTIES FIXTURES_REQUIRED headers)
