# intarsia_layer(<directory> [IF <option>] [USES <directory>...] [LINKS <target>...] [SOURCES <file>...])
#
# Builds src/<directory> as a static library. Its include path contains only a symlink to that directory, so
# code sees the headers of the layers that it USES, and an include that violates the layering does not compile.
# If the IF option is off, the layer is header-only, for code that refers to it inside `if constexpr`.
function(intarsia_layer directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "IF" "USES;LINKS;SOURCES")
  string(REPLACE "/" "_" name ${directory})
  set(target intarsia_${name})
  set(source_dir ${PROJECT_SOURCE_DIR}/src/${directory})
  if(DEFINED arg_IF AND NOT ${arg_IF})
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  else()
    if(NOT arg_SOURCES)
      file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS ${source_dir}/*.cpp)
    endif()
    add_library(${target} STATIC ${arg_SOURCES})
    set_property(GLOBAL APPEND PROPERTY INTARSIA_OBJECTS $<TARGET_OBJECTS:${target}>)
    set(scope PUBLIC)
  endif()

  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET directory PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${source_dir} ${root}/${directory} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root} ${PROJECT_SOURCE_DIR}/include)

  list(TRANSFORM arg_USES REPLACE "/" "_")
  list(TRANSFORM arg_USES PREPEND intarsia_)
  target_link_libraries(${target} ${scope} ${arg_USES} ${arg_LINKS})
endfunction()
