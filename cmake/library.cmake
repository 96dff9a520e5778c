# The library and the program. A file joins them by being in one of these folders.
set(wick_folders core graph envs modules optim objectives replay collectors distributed report
  trainers export config cli)

# Includes are spelt <wick/core/key.h>, so the build tree has a wick/ with a link to each folder.
set(wick_links ${PROJECT_BINARY_DIR}/links)
set(wick_generated ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${wick_links}/wick)
foreach(folder kernels ${wick_folders})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${wick_links}/wick/${folder} SYMBOLIC)
endforeach()
add_library(wick::headers INTERFACE IMPORTED GLOBAL)
set_target_properties(wick::headers PROPERTIES SYSTEM OFF
  INTERFACE_INCLUDE_DIRECTORIES "${wick_links};${wick_generated}")

foreach(name ONNX MPI MUJOCO PLUTOVG LIBZIP EGL CUDA_GRAPHS)
  set(WICK_HAS_${name} ${wick_has_${name}})
endforeach()
configure_file(cmake/version.h.in ${wick_generated}/wick/version.h)

list(TRANSFORM wick_folders APPEND /*.h OUTPUT_VARIABLE wick_public_includes)
file(GLOB wick_public_includes RELATIVE ${PROJECT_SOURCE_DIR} ${wick_public_includes})
list(TRANSFORM wick_public_includes REPLACE ".+" "#include <wick/\\0>\n")
list(JOIN wick_public_includes "" wick_public_includes)
configure_file(cmake/wick.h.in ${wick_generated}/wick/wick.h)

# The program carries the text of its Python, so that it needs no file beside it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS replay/detail/convert_data.py)
set(bridge_modules "")
foreach(name spaces reports goals slot zoo worker)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS envs/detail/wick_bridge/${name}.py)
  file(READ envs/detail/wick_bridge/${name}.py text)
  string(APPEND bridge_modules "{\"${name}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${wick_generated}/wick/envs/detail/gym_worker_source.h @ONLY CONTENT [[
#pragma once
namespace wick::detail {
// Each imports only those before it.
constexpr struct { const char *name, *text; } kBridgeModules[] = {@bridge_modules@};
}
]])
file(READ replay/detail/convert_data.py convert_data)
file(CONFIGURE OUTPUT ${wick_generated}/wick/replay/detail/convert_data_source.h @ONLY CONTENT [[
#pragma once
namespace wick::detail {
constexpr const char* kConvertData = R"python(@convert_data@)python";
}
]])
file(CONFIGURE OUTPUT ${wick_generated}/wick/report/detail/found_ffmpeg.h @ONLY CONTENT [[
#pragma once
namespace wick::detail {
constexpr const char* kFoundFfmpeg = R"path(@WICK_FFMPEG_PROGRAM@)path";
}
]])

# Kernels know nothing of LibTorch, so they build while its header is being precompiled.
add_library(wick_kernels STATIC)
wick_compile_settings(wick_kernels)
target_link_libraries(wick_kernels PUBLIC $<BUILD_INTERFACE:wick::headers> PRIVATE hwy::hwy)
wick_add_folder(wick_kernels kernels)

add_library(wick STATIC)
add_library(wick::wick ALIAS wick)
wick_compile_settings(wick)
set_target_properties(wick PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_precompile_headers(wick PRIVATE <torch/torch.h>)
target_link_libraries(wick
  PUBLIC wick_kernels wick::libtorch Threads::Threads
  PRIVATE Crc32c::crc32c yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS}
          "$<BUILD_INTERFACE:Eigen3::Eigen;nlohmann_json::nlohmann_json;CLI11::CLI11;indicators::indicators>")

set(wick_onnx_sources export/detail/onnx_file.cc export/detail/onnx_writer.cc)
foreach(folder IN LISTS wick_folders)
  wick_add_folder(wick ${folder} EXCEPT cli/program.cc ${wick_onnx_sources})
endforeach()
# The parser of arguments takes long to compile and seldom changes.
set_source_files_properties(cli/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

foreach(name IN LISTS wick_linked_libraries)
  target_link_libraries(wick PRIVATE wick::${name})
endforeach()
if(wick_has_CUDA_GRAPHS)
  target_link_libraries(wick PRIVATE wick::cuda)
endif()
if(wick_has_MUJOCO)
  # Public, because a task of the user's own calls MuJoCo too.
  target_link_libraries(wick PUBLIC mujoco::mujoco)
endif()
if(wick_has_MPI)
  # Without MPI's compiler flags, which would stop programs from sharing the precompiled header.
  target_link_libraries(wick PRIVATE $<LINK_ONLY:MPI::MPI_CXX>)
  # As a target, these headers are searched after LibTorch's: their folder may hold another one.
  add_library(wick::mpi_headers INTERFACE IMPORTED)
  target_include_directories(wick::mpi_headers INTERFACE ${MPI_CXX_INCLUDE_DIRS})
  target_link_libraries(wick PRIVATE $<BUILD_INTERFACE:wick::mpi_headers>)
endif()
if(wick_has_ONNX)
  # A library of its own, so that it never sees the older protobuf among LibTorch's headers.
  add_library(wick_onnx OBJECT ${wick_onnx_sources})
  wick_compile_settings(wick_onnx)
  target_link_libraries(wick_onnx PRIVATE wick::headers ONNX::onnx protobuf::libprotobuf)
  target_sources(wick PRIVATE $<TARGET_OBJECTS:wick_onnx>)
  target_link_libraries(wick PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
endif()

add_executable(wick_program cli/program.cc)
add_executable(wick::program ALIAS wick_program)
wick_compile_settings(wick_program)
set_target_properties(wick_program PROPERTIES OUTPUT_NAME wick RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(wick_program PRIVATE wick::wick)
