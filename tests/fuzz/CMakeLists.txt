# libFuzzer targets for the two readers of files. Each compiles its reader again, instrumented,
# and takes whatever else that calls from the library.
function(wick_add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name}_fuzz EXCLUDE_FROM_ALL ${name}_fuzz.cc ${ARGN})
  wick_compile_settings(${name}_fuzz)
  target_compile_options(${name}_fuzz PRIVATE -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined
                                              -fno-sanitize-recover=all)
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer,address,undefined LINKER:--allow-multiple-definition)
  target_link_libraries(${name}_fuzz PRIVATE wick::wick nlohmann_json::nlohmann_json Crc32c::crc32c yaml-cpp::yaml-cpp)
endfunction()

wick_add_fuzzer(safetensors core/safetensors.cc core/detail/file.cc core/detail/host.cc)
wick_add_fuzzer(config config/config.cc config/detail/document.cc config/detail/spelling.cc
  config/detail/key_advice.cc core/fields.cc core/key.cc)
