# Toolchain for 64-bit Arm Linux: Clang 22 with GCC 16's libstdc++ and Debian's glibc, and qemu-user to run the tests.
# `make arm64` installs them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source_directory)
file(GLOB gcc_install_directory ${source_directory}/build/arm64-libstdcxx/lib/gcc/aarch64-*/16.*)
if(NOT gcc_install_directory)
  message(FATAL_ERROR "libstdc++ for Arm64 is not in build/arm64-libstdcxx. Run `make arm64` to install it.")
endif()
set(glibc_prefix /usr/aarch64-linux-gnu)

set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)
  # The header-only dependencies come from the host.
  set(CMAKE_${language}_FLAGS_INIT
      "--gcc-install-dir=${gcc_install_directory} --sysroot=${glibc_prefix} -idirafter /usr/include")
endforeach()
foreach(kind EXE SHARED MODULE)
  # Debian's libc.so is a linker script with absolute paths, so the linker must not use the sysroot.
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-Wl,--sysroot=/")
endforeach()
set(CMAKE_BUILD_RPATH ${gcc_install_directory})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${glibc_prefix})
