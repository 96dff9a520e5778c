#include <wick/core/detail/memory.h>

#include <tests/support/testing.h>

namespace wick {
namespace {

/// What is available to an empty process, given these files of the kernel's.
double available_with(const std::map<std::string, std::string>& files) {
  const test::TempDir root;
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    test::write_file(root / name, text);
  }
  return detail::available_memory(root / "");
}

TEST(AvailableMemory, TheLowestLimitOfNestedControlGroupsCounts) {
  EXPECT_EQ(available_with({{"proc/self/cgroup", "0::/slurm/job/step\n"},
                            {"sys/fs/cgroup/slurm/memory.max", "9000\n"},
                            {"sys/fs/cgroup/slurm/job/memory.max", "4000\n"},
                            {"sys/fs/cgroup/slurm/job/step/memory.max", "max\n"},
                            {"sys/fs/cgroup/other/memory.max", "1000\n"}}),
            4000);
  EXPECT_EQ(available_with({{"proc/self/cgroup", "5:cpu:/low\n4:memory:/job\n"},
                            {"sys/fs/cgroup/memory/low/memory.limit_in_bytes", "1000\n"},
                            {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n"}}),
            5000);
}

TEST(AvailableMemory, FailedAllocationsAreToldFromOtherErrors) {
  EXPECT_TRUE(detail::out_of_memory_text(std::bad_alloc()));
  EXPECT_TRUE(detail::out_of_memory_text(std::system_error(ENOMEM, std::generic_category())));
  EXPECT_FALSE(
      detail::out_of_memory_text(std::runtime_error("The simulator has no memory of it.")));
}

}  // namespace
}  // namespace wick
