#include <wick/cli/detail/sweep_jobs.h>

#include <wick/cli/detail/job_slots.h>
#include <wick/config/config.h>
#include <wick/trainers/detail/signals.h>

#include <deque>
#include <iostream>

namespace wick::detail {
namespace {

/// Every setting's first seed runs before any second one, and is what the setting is judged by.
/// A trial never waits for its verdict: one that comes late only costs time.
class SweepQueue {
 public:
  explicit SweepQueue(const SweepPlan& plan)
      : plan_(plan),
        returns_(plan.settings.size()),
        verdicts_(returns_.size()),
        errors_(returns_.size()) {
    for (size_t setting = 0; setting < returns_.size(); ++setting)
      sets_.push_back(plan.set_of(setting));
    for (const int64_t seed : plan.seeds) {
      for (size_t setting = 0; setting < sets_.size(); ++setting) {
        const bool is_finished = is_seed_finished(sets_[setting], seed);
        if (!is_finished) waiting_.push_back({setting, seed});
        read_returns({setting, seed}, is_finished);
      }
    }
    judge();
  }

  void poll(JobSlot& slot) {
    if (slot.process && slot.process->has_ended()) end(slot);
    if (plan_.stops_early && Clock::now() > next_look_) look_at_logs();
    if (slot.process && is_stopped(running_.at(&slot))) slot.process->stop();
    while (!slot.process && !waiting_.empty() && !stop_requested()) start(slot);
  }

  std::vector<SettingOutcome> outcomes() const {
    std::vector<SettingOutcome> all;
    for (size_t setting = 0; setting < sets_.size(); ++setting) {
      const std::optional<size_t> milestone = verdicts_[setting].stopped_at;
      all.push_back(milestone
                        ? SettingOutcome{milestone, returns_[setting].means.at(*milestone + 1)}
                        : SettingOutcome{.errors = errors_[setting]});
    }
    return all;
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Trial {
    size_t setting;
    int64_t seed;
  };

  bool is_stopped(const Trial& trial) const {
    return verdicts_[trial.setting].stopped_at.has_value();
  }

  void say(const Trial& trial, const std::string& news) const {
    std::cout << plan_.name_of(trial.setting) << " seed " << trial.seed << " ("
              << plan_.overrides_of(trial.setting) << ") " << news << '\n'
              << std::flush;
  }

  /// Returns whether there is news.
  bool read_returns(const Trial& trial, bool has_ended) {
    if (!plan_.stops_early || trial.seed != plan_.seeds[0]) return false;
    const SeedPlan& set = sets_[trial.setting];
    const Config config(set.config);
    int64_t total_frames = 1, every_frames = 1;
    config.read("total_frames", total_frames);
    config.section("log").read("every_frames", every_frames);
    TrialReturns& known = returns_[trial.setting];
    known.is_complete = has_ended;
    try {
      // A run that resumes cuts its log back, and then writes the same rows again.
      std::vector<double> means =
          read_trial_means(set.run_folder(trial.seed), total_frames, every_frames);
      if (means.size() <= known.means.size()) return has_ended;
      known.means = std::move(means);
    } catch (const InputError&) {
      return has_ended;  // The trial will fail, and say why.
    }
    return true;
  }

  void judge() {
    if (plan_.stops_early) verdicts_ = judge_trials(returns_, plan_.seeds.size() > 1);
  }

  void look_at_logs() {
    const Clock::time_point began = Clock::now();
    bool has_news = false;
    for (const auto& [slot, trial] : running_) has_news = read_returns(trial, false) || has_news;
    if (has_news) judge();
    // Looking takes no more than a hundredth of one core.
    next_look_ = Clock::now() + std::max<Clock::duration>(100 * (Clock::now() - began),
                                                          std::chrono::milliseconds(50));
  }

  void start(JobSlot& slot) {
    const Trial trial = waiting_.front();
    waiting_.pop_front();
    if (is_stopped(trial)) return;
    const SeedPlan& set = sets_[trial.setting];
    try {
      create_directories(set.folder);
      if (!exists(set.folder / kSeedsFile)) set.save();
      slot.process = std::make_unique<SeedProcess>(set, trial.seed, slot.device);
      running_[&slot] = trial;
    } catch (const std::runtime_error& error) {
      record_end(trial, error.what());
    }
  }

  void end(JobSlot& slot) {
    const Trial trial = running_.extract(&slot).mapped();
    const std::string error = slot.process->error();
    slot.process = nullptr;
    if (!stop_requested()) record_end(trial, error);
  }

  void record_end(const Trial& trial, std::string error) {
    if (read_returns(trial, true)) judge();
    const SeedPlan& set = sets_[trial.setting];
    if (is_stopped(trial)) return say(trial, "stopped as hopeless");
    if (error.empty() && !is_seed_finished(set, trial.seed)) error = "Something else stopped it.";
    if (error.empty()) return say(trial, "finished" + seed_score_text(set, trial.seed));
    errors_[trial.setting][trial.seed] = error;
    say(trial, "failed: " + error);
  }

  const SweepPlan& plan_;
  std::vector<SeedPlan> sets_;
  std::vector<TrialReturns> returns_;
  std::vector<Verdict> verdicts_;
  std::vector<SeedErrors> errors_;
  std::deque<Trial> waiting_;
  std::map<const JobSlot*, Trial> running_;
  Clock::time_point next_look_;
};

}  // namespace

std::optional<std::vector<SettingOutcome>> run_sweep_jobs(const SweepPlan& plan) {
  std::vector<JobSlot> slots = job_slots(plan.set_of(0), plan.settings.size() * plan.seeds.size());
  SweepQueue queue(plan);
  keep_busy(slots, [&](JobSlot& slot) { queue.poll(slot); });
  if (stop_requested()) return std::nullopt;
  return queue.outcomes();
}

}  // namespace wick::detail
