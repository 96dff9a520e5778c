#include <wick/core/detail/memory.h>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>
#include <limits>
#include <sstream>
#include <system_error>

namespace wick::detail {
namespace {

constexpr double kNoMemoryLimit = std::numeric_limits<double>::infinity();

/// The lowest limit of this process's control groups and their ancestors, in either version.
double control_group_limit(const std::filesystem::path& root) {
  double limit = kNoMemoryLimit;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, name);) {
    const bool version_1 = controllers.find("memory") != std::string::npos;
    if (!version_1 && !controllers.empty()) continue;
    std::filesystem::path group = root / (version_1 ? "sys/fs/cgroup/memory" : "sys/fs/cgroup");
    for (const std::filesystem::path& level : std::filesystem::path(name)) {
      group /= level.relative_path();
      std::ifstream file(group / (version_1 ? "memory.limit_in_bytes" : "memory.max"));
      if (double bytes = 0; file >> bytes) limit = std::min(limit, bytes);
    }
  }
  return limit;
}

double process_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  const bool is_set = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return is_set ? static_cast<double>(limit.rlim_cur) : kNoMemoryLimit;
}

std::string in_gibibytes(double bytes) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(1) << bytes / (1 << 30) << " GiB";
  return text.str();
}

bool is_out_of_memory(const std::exception& error) {
  if (const auto* system = dynamic_cast<const std::system_error*>(&error))
    return system->code() == std::errc::not_enough_memory;
  // LibTorch's allocator on the CPU has no type of error of its own.
  const std::string_view text = error.what();
  return dynamic_cast<const std::bad_alloc*>(&error) ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) ||
         std::ranges::any_of(
             std::array{"DefaultCPUAllocator", "std::bad_alloc", "larger than max_size",
                        "Storage size calculation overflowed"},
             [&](const char* sign) { return text.find(sign) != std::string_view::npos; });
}

}  // namespace

double available_memory(const std::filesystem::path& root) {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  double mapped = 0, resident = 0, shared = 0, unused = 0, data = 0;  // In pages.
  std::ifstream(root / "proc/self/statm") >> mapped >> resident >> shared >> unused >> unused >>
      data;
  const double physical =
      std::min(page * static_cast<double>(sysconf(_SC_PHYS_PAGES)), control_group_limit(root));
  return std::max(0.0, std::min({physical - page * (resident - shared),
                                 process_limit(RLIMIT_AS) - page * mapped,
                                 process_limit(RLIMIT_DATA) - page * data}));
}

void check_fits_in_memory(double bytes, std::string_view what, std::string_view option) {
  constexpr double kNotWorthAsking = 16 << 20;
  if (bytes < kNotWorthAsking) return;
  const double available = available_memory();
  if (bytes <= available) return;
  throw TooLarge(c10::str(what, " would need ", in_gibibytes(bytes), " of memory, and ",
                          in_gibibytes(available), " is available. Choose a smaller size."),
                 std::string(option));
}

void check_weights_fit(double count, std::string_view option) {
  check_fits_in_memory(4 * sizeof(float) * count, c10::str("Training ", count, " weights"), option);
}

std::optional<std::string> out_of_memory_text(const std::exception& error) {
  if (!is_out_of_memory(error)) return std::nullopt;
  const bool on_device = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
  return c10::str(
      "Out of memory",
      on_device ? " on the device" : ", with " + in_gibibytes(available_memory()) + " available",
      ". Choose smaller networks, batches or buffers, or fewer environments.");
}

}  // namespace wick::detail
