#include <wick/cli/detail/job_slots.h>

#include <wick/cli/detail/seed_options.h>
#include <wick/config/config.h>
#include <wick/trainers/detail/signals.h>

#include <sched.h>

#include <algorithm>
#include <thread>

namespace wick::detail {
namespace {

int64_t jobs_for_cores(const Config& config) {
  int64_t threads = 1, workers = 0;
  config.read("threads", threads);
  config.section("collector").read("workers", workers, kNotNegative);
  cpu_set_t cores;
  const int64_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::max<int64_t>(usable / (threads + workers), 1);
}

}  // namespace

std::vector<JobSlot> job_slots(const SeedPlan& plan, size_t runs) {
  const Config config(plan.config);
  std::string names = plan.devices;
  if (names.empty()) config.read("device", names);
  const std::vector<std::string> devices = parse_devices(names, "device");
  const bool by_cores = plan.devices.empty() && devices[0] == "cpu";
  const int64_t jobs = plan.jobs.value_or(by_cores ? jobs_for_cores(config) : std::ssize(devices));
  std::vector<JobSlot> slots(std::min<size_t>(jobs, runs));
  for (size_t i = 0; i < slots.size(); ++i) slots[i].device = devices[i % devices.size()];
  return slots;
}

void keep_busy(std::vector<JobSlot>& slots, c10::function_ref<void(JobSlot&)> poll) {
  const auto is_busy = [](const JobSlot& slot) { return slot.process != nullptr; };
  do {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    for (JobSlot& slot : slots) {
      if (slot.process && stop_requested()) slot.process->stop();
      poll(slot);
    }
  } while (std::ranges::any_of(slots, is_busy));
}

}  // namespace wick::detail
