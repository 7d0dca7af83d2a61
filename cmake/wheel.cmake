# Installs the wheel's contents other than python/intarsia.

install(TARGETS intarsia_python LIBRARY DESTINATION intarsia)
if(INTARSIA_BUILD_CLI)
  install(TARGETS intarsia_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
if(INTARSIA_BUILD_OPENCL)
  # One copy next to the Python module, and one in the CLI's plug-in search path.
  install(TARGETS intarsia_opencl LIBRARY DESTINATION intarsia)
  install(TARGETS intarsia_opencl LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/lib/intarsia)
endif()
