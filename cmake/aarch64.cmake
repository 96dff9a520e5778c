# Cross-compiles for 64-bit Arm, with the two environments that WICK_PRESET=aarch64 ./run installs.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WICK_CROSS_TOOLS WICK_CROSS_LIBRARIES)
set(WICK_CROSS_TOOLS $ENV{WICK_CROSS_TOOLS} CACHE PATH "The compiler's environment")
set(WICK_CROSS_LIBRARIES $ENV{WICK_CROSS_LIBRARIES} CACHE PATH "That of the libraries for Arm")

set(CMAKE_CXX_COMPILER_TARGET aarch64-conda-linux-gnu)
set(CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN ${WICK_CROSS_TOOLS})
set(CMAKE_SYSROOT ${WICK_CROSS_TOOLS}/${CMAKE_CXX_COMPILER_TARGET}/sysroot)
list(PREPEND CMAKE_PREFIX_PATH ${WICK_CROSS_LIBRARIES})
# LibTorch needs Armv8.1, and later processors have instructions that qemu emulates slowly.
set(CMAKE_CROSSCOMPILING_EMULATOR ${WICK_CROSS_TOOLS}/bin/qemu-execve-aarch64 -cpu neoverse-n1
  -E LD_LIBRARY_PATH=${WICK_CROSS_LIBRARIES}/lib -L ${CMAKE_SYSROOT})
