#include <tests/reference/reference_file.h>
#include <tests/support/devices.h>

#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Property tests are seeded, unless the caller asks for something else.
  setenv("RC_PARAMS", "seed=1", 0);  // NOLINT(concurrency-mt-unsafe): no other thread yet.
  at::set_num_threads(1);
  wick::test::register_sim_device();
  testing::InitGoogleTest(&argc, argv);
  wick::test::register_reference_tests();
  return RUN_ALL_TESTS();
}
