#include <wick/cli/detail/seed_jobs.h>

#include <wick/cli/detail/seed_options.h>
#include <wick/cli/detail/seed_process.h>
#include <wick/config/config.h>
#include <wick/trainers/detail/signals.h>

#include <c10/util/StringUtil.h>
#include <sched.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <thread>

namespace wick::detail {
namespace {

/// A place for one seed at a time.
struct JobSlot {
  std::string device;
  std::unique_ptr<SeedProcess> process;
};

int64_t jobs_for_cores(const Config& config) {
  int64_t threads = 1, workers = 0;
  config.read("threads", threads);
  config.section("collector").read("workers", workers, kNotNegative);
  cpu_set_t cores;
  const int64_t usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::max<int64_t>(usable / (threads + workers), 1);
}

std::vector<JobSlot> job_slots(const SeedPlan& plan) {
  const Config config(plan.config);
  std::string names = plan.devices;
  if (names.empty()) config.read("device", names);
  const std::vector<std::string> devices = parse_devices(names, "device");
  const bool by_cores = plan.devices.empty() && devices[0] == "cpu";
  const int64_t jobs = plan.jobs.value_or(by_cores ? jobs_for_cores(config) : std::ssize(devices));
  std::vector<JobSlot> slots(std::min<size_t>(jobs, plan.seeds.size()));
  for (size_t i = 0; i < slots.size(); ++i) slots[i].device = devices[i % devices.size()];
  return slots;
}

class SeedQueue {
 public:
  explicit SeedQueue(const SeedPlan& plan) : plan_(plan) {
    for (const int64_t seed : plan.seeds) {
      if (is_seed_finished(plan, seed)) {
        say(seed, "had already finished" + seed_score_text(plan, seed));
      } else {
        waiting_.push_back(seed);
      }
    }
  }

  /// Keeps the slot busy for as long as there is work.
  void poll(JobSlot& slot) {
    if (slot.process && stop_requested()) slot.process->stop();
    if (slot.process && slot.process->has_ended()) end(slot);
    while (!slot.process && !waiting_.empty() && !stop_requested()) start(slot);
  }
  const SeedErrors& errors() const { return errors_; }

 private:
  static void say(int64_t seed, const std::string& news) {
    std::cout << "seed " << seed << ' ' << news << '\n' << std::flush;
  }

  void fail(int64_t seed, const std::string& error) {
    errors_[seed] = error;
    say(seed, "failed: " + error);
  }

  void start(JobSlot& slot) {
    const int64_t seed = waiting_.front();
    waiting_.pop_front();
    try {
      slot.process = std::make_unique<SeedProcess>(plan_, seed, slot.device);
      say(seed,
          c10::str("started on ", slot.device, ", logging to ", plan_.log_file(seed).string()));
    } catch (const std::runtime_error& error) {
      fail(seed, error.what());
    }
  }

  void end(JobSlot& slot) {
    const int64_t seed = slot.process->seed();
    const std::string error = slot.process->error();
    slot.process = nullptr;
    if (!error.empty()) return fail(seed, error);
    say(seed,
        is_seed_finished(plan_, seed) ? "finished" + seed_score_text(plan_, seed) : "stopped");
  }

  const SeedPlan& plan_;
  std::deque<int64_t> waiting_;
  SeedErrors errors_;
};

}  // namespace

SeedErrors run_seed_jobs(const SeedPlan& plan) {
  std::vector<JobSlot> slots = job_slots(plan);
  SeedQueue queue(plan);
  const auto is_busy = [](const JobSlot& slot) { return slot.process != nullptr; };
  do {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    for (JobSlot& slot : slots) queue.poll(slot);
  } while (std::ranges::any_of(slots, is_busy));
  return queue.errors();
}

}  // namespace wick::detail
