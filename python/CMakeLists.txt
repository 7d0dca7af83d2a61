execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(intarsia_python NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
target_link_libraries(intarsia_python PRIVATE intarsia Python::NumPy)

# Symlink the Python sources next to the module, so that this build directory can be added to PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/intarsia)
set_target_properties(intarsia_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS intarsia/*.py intarsia/*.pyi)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/intarsia/libintarsia_opencl.so ${package}/libintarsia_opencl.so SYMBOLIC)
