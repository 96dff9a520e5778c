# The C library, and with WICK_PYTHON or under scikit-build-core the Python package.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${wick_links}/wick/bindings SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/c/c.h ${wick_links}/wick/c.h SYMBOLIC)

# Each compiles as one unit, on the library's precompiled header.
function(wick_binding_settings target)
  wick_compile_settings(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 DEFINE_SYMBOL "")
  target_precompile_headers(${target} REUSE_FROM wick)
  target_link_libraries(${target} PRIVATE wick::wick nlohmann_json::nlohmann_json)
endfunction()

if(NOT SKBUILD)
  add_subdirectory(c)
endif()
set(WICK_PYTHON "" CACHE FILEPATH "A Python with nanobind, to build the package for in python/")
if(SKBUILD OR WICK_PYTHON)
  add_subdirectory(python)
endif()
