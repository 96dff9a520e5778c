find_package(benchmark REQUIRED)

wick_add_program(wick_benchmarks kernels.cc replay.cc)
set_target_properties(wick_benchmarks PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(wick_benchmarks PRIVATE benchmark::benchmark_main)
