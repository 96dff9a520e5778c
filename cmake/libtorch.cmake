# Defines wick::libtorch, for Wick's own build and for projects that find it installed.
#
# Torch's own package needs the CUDA toolkit for a CUDA build, and passes on compiler flags. Wick
# compiles no CUDA, so the headers and three libraries are enough.
set(WICK_LIBTORCH_DIR "" CACHE PATH "LibTorch's folder, with include/ and lib/ (default: searched for)")
if(TARGET wick::libtorch)
  return()
endif()

block(PROPAGATE wick_libtorch_root wick_libtorch_version)
  set(wick_libtorch_root ${WICK_LIBTORCH_DIR})
  if(NOT wick_libtorch_root)
    find_library(found torch HINTS ${wick_libtorch_hint} ${TORCH_INSTALL_PREFIX} PATH_SUFFIXES lib NO_CACHE)
    cmake_path(SET wick_libtorch_root NORMALIZE "${found}/../..")
  endif()
  string(REGEX REPLACE "(.)/+$" "\\1" wick_libtorch_root "${wick_libtorch_root}")
  set(lib ${wick_libtorch_root}/lib)
  set(api ${wick_libtorch_root}/include/torch/csrc/api/include)
  if(NOT EXISTS ${lib}/libtorch.so OR NOT EXISTS ${api}/torch/torch.h)
    message(FATAL_ERROR "Wick found no LibTorch. Set WICK_LIBTORCH_DIR (now \"${WICK_LIBTORCH_DIR}\") "
                        "to the folder that has lib/libtorch.so and include/torch.")
  endif()

  file(GLOB headers ${api}/torch/version.h ${wick_libtorch_root}/include/torch/headeronly/version.h)
  set(parts "")
  foreach(header IN LISTS headers)
    file(STRINGS ${header} lines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR) ")
    list(APPEND parts ${lines})
  endforeach()
  list(TRANSFORM parts REPLACE "[^0-9]" "")
  list(JOIN parts . wick_libtorch_version)
  if(wick_libtorch_version VERSION_LESS 2.10)
    message(FATAL_ERROR "Wick needs LibTorch 2.10 or newer, and ${wick_libtorch_root} has "
                        "${wick_libtorch_version}. Set WICK_LIBTORCH_DIR to another.")
  endif()

  add_library(wick::libtorch INTERFACE IMPORTED GLOBAL)
  target_include_directories(wick::libtorch INTERFACE ${wick_libtorch_root}/include ${api})

  # A package manager's libraries need the C++ runtime that came with them, which may be newer
  # than the compiler's. It comes first, because PyPI's libtorch.so exports a
  # std::filesystem::remove_all that crashes.
  get_target_property(yaml yaml-cpp::yaml-cpp LOCATION)
  cmake_path(GET yaml PARENT_PATH beside_yaml)
  set(runtime -lstdc++)
  foreach(folder ${beside_yaml} ${lib})
    if(EXISTS ${folder}/libstdc++.so)
      set(runtime ${folder}/libstdc++.so)
    endif()
  endforeach()
  # libtorch.so is not called: it loads the back ends, so it must not be dropped.
  target_link_libraries(wick::libtorch INTERFACE
    "-Wl,--push-state,--no-as-needed,${runtime},${lib}/libtorch.so,--pop-state" ${lib}/libtorch_cpu.so ${lib}/libc10.so)
  # MPI names its own folder for run time, which may hold another LibTorch. This one comes first.
  target_link_options(wick::libtorch INTERFACE "LINKER:-rpath,${lib}")
endblock()
