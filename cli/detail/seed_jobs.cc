#include <wick/cli/detail/seed_jobs.h>

#include <wick/cli/detail/job_slots.h>
#include <wick/trainers/detail/signals.h>

#include <c10/util/StringUtil.h>

#include <deque>
#include <iostream>

namespace wick::detail {
namespace {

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
    for (const std::string& warning : slot.process->warnings()) say(seed, warning);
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
  std::vector<JobSlot> slots = job_slots(plan, plan.seeds.size());
  SeedQueue queue(plan);
  keep_busy(slots, [&](JobSlot& slot) { queue.poll(slot); });
  return queue.errors();
}

}  // namespace wick::detail
