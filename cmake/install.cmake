# `cmake --install` and CPack. Every path is relative to the prefix, so an installation is relocatable.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(DIRECTORY include/intarsia TYPE INCLUDE COMPONENT headers)
install(TARGETS intarsia EXPORT intarsia INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE NOTICE TYPE DOC)

if(INTARSIA_BUILD_OPENCL)
  # The search path of src/backends/plugin_host/bundled.cpp: relative to the shared library, or to an executable in bin.
  set(plugin_directory lib/intarsia)
  if(BUILD_SHARED_LIBS)
    set(plugin_directory ${CMAKE_INSTALL_LIBDIR}/intarsia)
  endif()
  set_target_properties(intarsia_opencl PROPERTIES EXPORT_NAME opencl)
  install(TARGETS intarsia_opencl EXPORT intarsia LIBRARY DESTINATION ${plugin_directory})
endif()

if(INTARSIA_BUILD_CLI)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET intarsia_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  endif()
  install(TARGETS intarsia_cli)
endif()

# A program that links the static library must also link that library's dependencies.
set(static_packages "")
set(static_flags "")
if(NOT BUILD_SHARED_LIBS)
  set(static_packages Threads)
  set(static_flags "-lstdc++ -lm -ldl -pthread -Wl,--build-id")
endif()

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/intarsia)
install(EXPORT intarsia NAMESPACE intarsia:: FILE intarsia-targets.cmake DESTINATION ${package_directory})
configure_file(cmake/intarsia-config.cmake.in package/intarsia-config.cmake @ONLY)
write_basic_package_version_file(package/intarsia-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/intarsia-config.cmake
              ${PROJECT_BINARY_DIR}/package/intarsia-config-version.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/intarsia.pc.in package/intarsia.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/intarsia.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Intarsia authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The library, its C and C++ headers, the OpenCL plug-in and the CLI.")
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
