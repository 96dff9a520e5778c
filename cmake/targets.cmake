# Settings for Wick's own targets. All are private: none reaches a project that uses Wick.

function(wick_compile_settings target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  # Options structs have a default for every field, so naming only some of them is the intent.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           -fno-math-errno -fPIC $<$<BOOL:${WICK_DEVELOPER}>:-Werror>)
  # A project that names no build type still gets kernels that are worth calling.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
  if(WICK_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${WICK_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${WICK_SANITIZE})
  endif()
endfunction()

# A program on the library. It reuses the library's precompiled LibTorch header.
function(wick_add_program target)
  add_executable(${target} ${ARGN})
  wick_compile_settings(${target})
  # Executables get -fPIE from this property, which the precompiled header would not match.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_link_libraries(${target} PRIVATE wick::wick)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_precompile_headers(${target} REUSE_FROM wick)
endfunction()

# Adds the sources of one folder and its detail/, apart from those after EXCEPT. They compile as one
# unit if the target has UNITY_BUILD, because reading LibTorch's header takes longer than most files do.
function(wick_add_folder target folder)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" EXCEPT)
  file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cc ${folder}/detail/*.cc)
  list(REMOVE_ITEM sources "" ${given_EXCEPT})
  target_sources(${target} PRIVATE ${sources})
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  # A new file changes its folder's time. CONFIGURE_DEPENDS would make every build seem stale.
  file(GLOB folders ${folder} ${folder}/detail)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folders})
endfunction()
