find_package(benchmark REQUIRED)

wick_add_program(wick_benchmarks kernels.cc replay.cc)
set_target_properties(wick_benchmarks PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(wick_benchmarks PRIVATE benchmark::benchmark_main)
find_package(dnnl CONFIG QUIET)
if(dnnl_FOUND)
  target_sources(wick_benchmarks PRIVATE layers.cc)
  target_link_libraries(wick_benchmarks PRIVATE DNNL::dnnl)
endif()

wick_add_program(wick_w1_loop w1_loop.cc)
wick_add_program(wick_plain_parts plain_parts.cc)
wick_add_program(wick_pixel_tasks pixel_tasks.cc)

# The peak is this machine's, so it alone is built for this machine's instructions.
add_executable(wick_peak peak.cc)
wick_compile_settings(wick_peak)
target_compile_options(wick_peak PRIVATE -march=native -ffp-contract=fast)
target_link_libraries(wick_peak PRIVATE Threads::Threads)

set_target_properties(wick_w1_loop wick_plain_parts wick_pixel_tasks wick_peak
                      PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(wick_benchmarks wick_w1_loop wick_plain_parts wick_pixel_tasks wick_peak)

if(wick_has_MUJOCO)
  add_executable(wick_mujoco_steps EXCLUDE_FROM_ALL mujoco_steps.cc)
  wick_compile_settings(wick_mujoco_steps)
  target_link_libraries(wick_mujoco_steps PRIVATE mujoco::mujoco)
  add_dependencies(wick_benchmarks wick_mujoco_steps)
endif()

wick_add_program(wick_gym_bridge gym_bridge.cc)
set_target_properties(wick_gym_bridge PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(wick_benchmarks wick_gym_bridge)

wick_add_program(wick_embedded_loop embedded_loop.cc)
add_executable(wick_embedded_loop_c embedded_loop.cc)
wick_compile_settings(wick_embedded_loop_c)
target_compile_definitions(wick_embedded_loop_c PRIVATE FROM_C)
target_link_libraries(wick_embedded_loop_c PRIVATE wick::c)
set_target_properties(wick_embedded_loop wick_embedded_loop_c PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(wick_benchmarks wick_embedded_loop wick_embedded_loop_c)
