add_library(wick_c SHARED agent.cc boundary.cc spec.cc)
add_library(wick::c ALIAS wick_c)
wick_binding_settings(wick_c)
target_include_directories(wick_c INTERFACE $<BUILD_INTERFACE:${wick_links}>)
target_link_options(wick_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(wick_c PROPERTIES EXPORT_NAME c SOVERSION 1 INTERFACE_COMPILE_FEATURES ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
