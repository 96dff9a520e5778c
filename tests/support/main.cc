#include <tests/reference/reference_file.h>
#include <tests/support/devices.h>
#include <wick/kernels/instruction_sets.h>

#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

int main(int argc, char** argv) {
  // Property tests are seeded, unless the caller asks for something else.
  setenv("RC_PARAMS", "seed=1", 0);  // NOLINT(concurrency-mt-unsafe): no other thread yet.
  try {
    wick::kernels::force_instruction_set_from_environment();
    wick::test::choose_second_device();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
  at::set_num_threads(1);
  testing::InitGoogleTest(&argc, argv);
  wick::test::register_reference_tests();
  return RUN_ALL_TESTS();
}
