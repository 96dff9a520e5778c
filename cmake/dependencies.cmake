find_package(Threads REQUIRED)
find_package(hwy 1.2 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Crc32c REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)
find_package(CLI11 2.3 REQUIRED)
find_package(indicators REQUIRED)

if(WICK_LIBTORCH_DIR)
  # Torch's own package needs the CUDA toolkit for a CUDA build. Wick compiles no CUDA, so the
  # headers and three libraries are enough.
  if(NOT EXISTS ${WICK_LIBTORCH_DIR}/lib/libtorch.so)
    message(FATAL_ERROR "WICK_LIBTORCH_DIR is ${WICK_LIBTORCH_DIR}, which has no lib/libtorch.so.")
  endif()
  add_library(torch INTERFACE IMPORTED)
  target_include_directories(torch INTERFACE ${WICK_LIBTORCH_DIR}/include
                                             ${WICK_LIBTORCH_DIR}/include/torch/csrc/api/include)
  # libtorch.so has no symbols of its own: it loads the back ends, so it must not be dropped.
  target_link_libraries(torch INTERFACE -Wl,--push-state,--no-as-needed ${WICK_LIBTORCH_DIR}/lib/libtorch.so
                                        -Wl,--pop-state ${WICK_LIBTORCH_DIR}/lib/libtorch_cpu.so
                                        ${WICK_LIBTORCH_DIR}/lib/libc10.so)
else()
  find_package(Torch 2.10 REQUIRED)
endif()
