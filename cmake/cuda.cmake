# Defines wick::cuda, if LibTorch has CUDA and its runtime is found: beside a wheel of PyTorch, or
# else in a toolkit. Only headers and libraries are needed, since Wick compiles no CUDA.
if(TARGET wick::cuda OR NOT EXISTS ${wick_libtorch_root}/lib/libtorch_cuda.so)
  return()
endif()

block()
  set(lib ${wick_libtorch_root}/lib)
  # The runtime must be the one that LibTorch loads.
  file(STRINGS ${lib}/libc10_cuda.so runtime_name REGEX "^libcudart.*\\.so\\.[0-9]+$" LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+$" major "${runtime_name}")
  cmake_path(SET wheel NORMALIZE ${wick_libtorch_root}/../nvidia/cu${major})
  foreach(root ${wheel} ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} /usr/local/cuda-${major} /usr/local/cuda)
    find_file(runtime "${runtime_name}" PATHS ${root}/lib ${root}/lib64 NO_DEFAULT_PATH NO_CACHE)
    if(runtime AND EXISTS ${root}/include/crt/host_defines.h AND EXISTS ${root}/include/cublas_v2.h)
      add_library(wick::cuda INTERFACE IMPORTED GLOBAL)
      target_include_directories(wick::cuda INTERFACE ${root}/include)
      target_link_libraries(wick::cuda INTERFACE ${lib}/libtorch_cuda.so ${lib}/libc10_cuda.so ${runtime})
      break()
    endif()
    unset(runtime)
  endforeach()
endblock()
