add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)
set_target_properties(classify_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF COMPILE_OPTIONS -Wpedantic)

# example_test(<name> <regex of the whole output> <target> <argument>...)
function(example_test name pattern)
  add_test(NAME example_${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples/digits)
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${pattern}\n$")
endfunction()

foreach(program classify classify_c)
  example_test(${program} "class 7, score (0\\.9.|1\\.00)" ${program} digits.onnx seven.png)
  example_test(${program}_missing_model "[^\n]*none\\.onnx[^\n]*" ${program} none.onnx seven.png)
  example_test(${program}_invalid_image "labels\\.txt: unknown image type" ${program} digits.onnx labels.txt)
endforeach()

example_test(camera "\
frame 0, in buffer 0, shows 0
frame 1, in buffer 1, shows 1
frame 2, in buffer 2, shows 4
frame 3, in buffer 0, shows 7
frame 4, in buffer 1, shows 0
frame 5, in buffer 2, shows 1" camera digits.onnx)

set(arena "[1-9][0-9]* blocks in [1-9][0-9]* bytes")
example_test(memory_strategy "no_reuse: ${arena}\nfirst_fit: ${arena}\nsearch: ${arena}" memory_strategy digits.onnx)
