# Enables C and C++, and fails with a single error if the toolchain is unsupported.

function(intarsia_reject_toolchain problem)
  message(FATAL_ERROR "Intarsia needs GCC 16 or later, or Clang 22 or later with the libstdc++ of GCC 16, but ${problem}.\n"
                      "Set CC and CXX to such a compiler and configure a new build directory. See docs/install.md.")
endfunction()

separate_arguments(named_compiler UNIX_COMMAND "$ENV{CXX}")
find_program(any_compiler NAMES ${named_compiler} c++ g++ clang++ NO_CACHE)
if(NOT (CMAKE_CXX_COMPILER OR any_compiler))
  intarsia_reject_toolchain("no C++ compiler was found")
endif()
enable_language(C CXX)

block()
  set(min_version_GNU 16)
  set(min_version_Clang 22)
  foreach(language CXX C)
    set(id ${CMAKE_${language}_COMPILER_ID})
    set(version ${CMAKE_${language}_COMPILER_VERSION})
    if(NOT DEFINED min_version_${id} OR version VERSION_LESS min_version_${id})
      intarsia_reject_toolchain("${CMAKE_${language}_COMPILER} is ${id} ${version}")
    endif()
  endforeach()

  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    try_compile(has_supported_libstdcxx SOURCE_FROM_CONTENT libstdcxx_version.cpp
                "#include <version>\nstatic_assert(_GLIBCXX_RELEASE >= 16);\nint main() {}\n" NO_CACHE)
    if(NOT has_supported_libstdcxx)
      intarsia_reject_toolchain("${CMAKE_CXX_COMPILER} uses another standard library (try --toolchain cmake/clang.cmake)")
    endif()
  endif()
endblock()
