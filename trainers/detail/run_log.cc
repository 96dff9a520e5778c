// What a run logs and notes.
#include <wick/kernels/instruction_sets.h>
#include <wick/trainers/detail/run_folder.h>
#include <wick/trainers/training_run.h>

#include <cmath>

namespace wick {

int64_t TrainingRun::log_interval() const {
  return options_.log.every_frames.value_or(std::max<int64_t>(options_.total_frames / 100, 1));
}

void TrainingRun::record(const std::string& name, double value) {
  detail::MetricTotal& total = recorded_[name];
  total.sum += value;
  total.count += 1;
}

void TrainingRun::add_episodes(Metrics& row) {
  std::array<double, 3> totals{};
  auto& [episodes, returns, lengths] = totals;
  for (const Episode& episode : source_->take_episodes()) {
    warnings_.symptoms().add(episode);
    episodes += 1;
    returns += episode.total_reward;
    lengths += static_cast<double>(episode.length);
  }
  ranks_.sum(totals);
  row["episodes"] = episodes;
  if (episodes > 0) {
    row["episode_return"] = returns / episodes;
    row["episode_length"] = lengths / episodes;
    evaluations_.training_length = std::max(evaluations_.training_length, lengths / episodes);
  }
}

void TrainingRun::take_env_metrics() {
  detail::add_totals(env_totals_, detail::take_totals(*source_));
}

void TrainingRun::add_env_metrics(Metrics& row, Metrics& weights) {
  take_env_metrics();
  for (const auto& [name, total] : std::exchange(env_totals_, {})) {
    row["env/" + name] = total.sum / total.count;
    weights["env/" + name] = total.count;
  }
  for (const auto& [name, mean] : std::exchange(evaluation_log_, {})) row["eval/" + name] = mean;
  for (const auto& [name, value] : progress_.settings) row["curriculum/" + name] = value;
}

void TrainingRun::give_warnings(const Metrics& row) {
  const detail::Warnings::Checkup checkup{
      .row = row,
      .batch = agent_.hooks.named.empty() ? batch_ : hooked_batch_,
      .agent = agent_,
      .spec = spec(),
      .progress = static_cast<double>(frames()) / static_cast<double>(options_.total_frames),
      .is_last = is_finished(),
      .normalizes = has_normalizers()};
  for (const std::string& line : detail::alone([&] { return warnings_.check(checkup); }))
    note(line);
}

// These add to the row. They cannot change what the run itself has counted.
void TrainingRun::add_own_metrics(Metrics& row) {
  for (const auto& [name, learner] : added_learners_) {
    for (const auto& [term, value] : learner->take_metrics())
      row[c10::str(name, "/", term)] = value;
  }
  const auto add = [&](const Metrics& columns) {
    for (const auto& [name, value] : columns) {
      const auto [column, is_new] = row.emplace(name, value);
      const bool is_lost = !is_new && column->second != value && !std::isnan(value);
      if (is_lost && columns_noted_.insert(name).second)
        note(c10::str("the log already has \"", name, "\", so your value is left out. Rename it"));
    }
  };
  add(detail::metric_means(std::exchange(recorded_, {})));
  Metrics more = row;
  if (agent_.hooks.add_metrics) agent_.hooks.add_metrics(more);
  for (const auto& [name, hook] : agent_.hooks.named) hook->add_metrics(*this, more);
  add(more);
}

void TrainingRun::add_inner_rows(Metrics& row) {
  const bool is_alone = inner_runs_.size() == 1;
  for (const auto& [name, inner] : inner_runs_) {
    for (const auto& [column, value] : inner->log()) {
      const bool is_the_runs = column == "frames" || column == "seconds" || column == "episodes" ||
                               (is_alone && column.starts_with("episode_"));
      if (!is_the_runs) row.emplace(is_alone ? column : c10::str(name, "/", column), value);
    }
    evaluations_.ended_by_hook |= inner->evaluations_.ended_by_hook;
  }
}

Metrics TrainingRun::log(std::optional<double> eval_return) {
  if (!plans_noted_.empty() || !inner_runs_.empty()) note_plans();
  Metrics row = learner_.take_metrics(), weights;
  const int64_t updates = learner_.updates() - std::exchange(logged_updates_, learner_.updates());
  for (const auto& term : row) weights[term.first] = static_cast<double>(updates);
  row["frames"] = static_cast<double>(frames());
  row["updates"] = static_cast<double>(this->updates());
  row["seconds"] = seconds_;
  add_episodes(row);
  if (eval_return) row["eval_return"] = *eval_return;
  weights["episode_return"] = weights["episode_length"] = row.at("episodes");
  add_env_metrics(row, weights);
  add_inner_rows(row);
  add_own_metrics(row);
  curriculum_.add_row(row, weights);

  if (folder_) folder_->log(row);
  ++log_rows_;
  logged_frames_ = frames();
  if (on_log && is_first_rank()) detail::alone([&] { on_log(row); });
  if (gives_warnings()) give_warnings(row);

  bool ends = agent_.hooks.end_early && agent_.hooks.end_early(row);
  for (const auto& [name, hook] : agent_.hooks.named) ends = hook->end_early(*this, row) || ends;
  if (ranks_.any(ends)) evaluations_.ended_by_hook = true;
  return row;
}

void TrainingRun::note_plans() {
  const auto& [gear, reason] = agent_.loss->last_gear();
  if (learner_.updates() > 0 && plans_noted_.emplace(reason).second) {
    const char* name = gear == Gear::kDirect  ? "plan"
                       : gear == Gear::kFused ? "fused layers"
                                              : "reference";
    note(c10::str("gear ", static_cast<int>(gear), " (", name,
                  gear == Gear::kReference || !loss_device().is_cpu()
                      ? ""
                      : ", " + kernels::instruction_set(),
                  "): ", reason));
  }
  const std::string acting = source_->policy_shortfall();
  if (!acting.empty() && !reason.starts_with(acting) && plans_noted_.insert(acting).second)
    note("acting: " + acting);
}

void TrainingRun::warn(const std::string& line) const {
  if (!on_note) {
    TORCH_WARN(line);
  }
  note(line);
}

void TrainingRun::note(const std::string& line) const {
  if (on_note && is_first_rank()) detail::alone([&] { on_note(line); });
}

}  // namespace wick
