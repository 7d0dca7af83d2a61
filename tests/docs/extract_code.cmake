# Extracts the C and C++ code blocks of the documentation, so that the tests compile and run them.
#
#   cmake -DPAGES=<files> -DCHECKED=<example names> -DOUT=<directory> -P extract_code.cmake
#
# An example is a page's blocks of one language, as consecutive statements, and is named after the page. A line
# `<!-- example: NAME -->` starts another example. The files written to OUT are:
#   <name>.inc, <name>.h   The C++ and the #include lines of each example in CHECKED, for a test that checks its results.
#   others.inc, others.h   A test for each other C++ example, and tests for the quotations: blocks whose first line is
#                          `// src/<file>`.
#   c.inc, c.h             A function for each C example, which returns non-zero on failure, and an array of them.
cmake_minimum_required(VERSION 4.4)

# Adds the number of newlines in `text` to the variable `line`.
function(advance_line text)
  string(REGEX MATCHALL "\n" newlines "${text}")
  list(LENGTH newlines newline_count)
  math(EXPR line "${line} + ${newline_count}")
  set(line ${line} PARENT_SCOPE)
endfunction()

# Sets `code`, `includes` and `quotations` from the blocks in `text`, which starts at `line` of `page`. It scans strings
# because a CMake list would split the code at its semicolons.
function(read_blocks page line text language)
  foreach(result code includes quotations)
    set(${result} "")
  endforeach()
  while(TRUE)
    string(FIND "${text}" "\n```${language}\n" start)
    if(start EQUAL -1)
      break()
    endif()
    string(LENGTH "\n```${language}\n" fence_length)
    math(EXPR start "${start} + ${fence_length}")
    string(SUBSTRING "${text}" 0 ${start} skipped)
    string(SUBSTRING "${text}" ${start} -1 text)
    advance_line("${skipped}")
    string(FIND "${text}" "```" length)
    string(SUBSTRING "${text}" 0 ${length} block)

    if(block MATCHES "^// (src/[^\n]+)\n(.*)$")
      string(APPEND quotations "  expect_quotation(\"${CMAKE_MATCH_1}\", R\"manual(${CMAKE_MATCH_2})manual\");\n")
    else()
      string(REGEX MATCHALL "#include [^\n]+\n" include_lines "${block}")
      string(APPEND includes ${include_lines} "")
      string(REGEX REPLACE "#include [^\n]+" "" block "${block}")
      string(APPEND code "#line ${line} \"${page}\"\n${block}")
    endif()
  endwhile()
  foreach(result code includes quotations)
    set(${result} "${${result}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Keeps the timestamp of an unchanged file, so that editing prose recompiles nothing.
function(write_if_changed name content)
  file(CONFIGURE OUTPUT ${OUT}/${name} CONTENT "@content@" @ONLY)
endfunction()

# Writes the example in `text`, or appends it to the variables that are written at the end.
function(add_example name page line text)
  read_blocks(${page} ${line} "${text}" cpp)
  if(NOT quotations STREQUAL "")
    string(APPEND others "TEST(Docs, quotations_in_${name}) {\n${quotations}}\n")
  endif()
  if(name IN_LIST CHECKED)
    write_if_changed(${name}.inc "${code}")
    write_if_changed(${name}.h "${includes}")
  elseif(NOT code STREQUAL "")
    string(APPEND others "TEST(Docs, ${name}) {\n${code}}\n")
    string(APPEND other_includes "${includes}")
  endif()

  read_blocks(${page} ${line} "${text}" c)
  if(NOT code STREQUAL "")
    string(APPEND c_code "static int run_${name}_example(void) {\n${code}return 0;\n}\n")
    string(APPEND c_includes "${includes}")
    string(APPEND c_examples "run_${name}_example, ")
  endif()
  return(PROPAGATE others other_includes c_code c_includes c_examples)
endfunction()

foreach(page IN LISTS PAGES)
  cmake_path(GET page STEM name)
  string(MAKE_C_IDENTIFIER ${name} name)
  string(TOLOWER ${name} name)
  file(READ ${page} remaining)
  set(line 1)
  while(remaining MATCHES "\n<!-- example: ([a-z0-9_]+) -->")
    set(next_name ${CMAKE_MATCH_1})
    string(FIND "${remaining}" "${CMAKE_MATCH_0}" end)
    math(EXPR end "${end} + 1")
    string(SUBSTRING "${remaining}" 0 ${end} text)
    string(SUBSTRING "${remaining}" ${end} -1 remaining)
    add_example(${name} ${page} ${line} "${text}")
    advance_line("${text}")
    set(name ${next_name})
  endwhile()
  add_example(${name} ${page} ${line} "${remaining}")
endforeach()

write_if_changed(others.inc "${others}")
write_if_changed(others.h "${other_includes}")
write_if_changed(c.inc "${c_code}static int (*const examples[])(void) = {${c_examples}};\n")
write_if_changed(c.h "${c_includes}")
