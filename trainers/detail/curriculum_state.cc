#include <wick/trainers/detail/curriculum_state.h>

#include <cmath>
#include <set>

namespace wick {

double CurriculumSetting::last_value() const {
  const auto* rule = std::get_if<StageRule>(&course);
  const double value = rule ? rule->stages.back() : std::get<Schedule>(course).end;
  return whole ? std::round(value) : value;
}

}  // namespace wick

namespace wick::detail {
namespace {

double in_steps(const Schedule& schedule, int64_t frames) {
  constexpr int64_t kSteps = 100;
  if (frames >= schedule.frames) return schedule.end;
  Schedule by_step = schedule;
  by_step.frames = kSteps;
  return by_step(kSteps * frames / schedule.frames);
}

void check_rule(const std::string& name, StageRule rule) {
  check_fields({{name, rule.fields()}});
  TORCH_CHECK_VALUE(!rule.stages.empty() && rule.above.has_value() != rule.below.has_value(),
                    "The rule for \"", name, "\" needs stages, and either above or below.");
}

}  // namespace

Metrics first_settings(const Curriculum& curriculum) {
  return CurriculumState(curriculum).settings(0);
}

Metrics last_settings(const Curriculum& curriculum) {
  Metrics settings;
  for (const CurriculumSetting& setting : curriculum) settings[setting.name] = setting.last_value();
  return settings;
}

CurriculumState::CurriculumState(Curriculum curriculum)
    : curriculum_(std::move(curriculum)), standings_(curriculum_.size()) {
  std::set<std::string> names;
  for (const CurriculumSetting& setting : curriculum_) {
    TORCH_CHECK_VALUE(names.insert(setting.name).second, "The curriculum has \"", setting.name,
                      "\" twice. Keep one.");
    if (const auto* rule = std::get_if<StageRule>(&setting.course)) check_rule(setting.name, *rule);
  }
}

Metrics CurriculumState::settings(int64_t frames) const {
  Metrics now;
  for (size_t i = 0; i < curriculum_.size(); ++i) {
    const auto& [name, course, whole] = curriculum_[i];
    const auto* rule = std::get_if<StageRule>(&course);
    const double value =
        rule ? rule->stages.at(standings_[i].stage) : in_steps(std::get<Schedule>(course), frames);
    now[name] = whole ? std::round(value) : value;
  }
  return now;
}

void CurriculumState::add_row(const Metrics& row, const Metrics& weights) {
  for (size_t i = 0; i < curriculum_.size(); ++i) {
    const auto* rule = std::get_if<StageRule>(&curriculum_[i].course);
    if (!rule || row.at("frames") <= static_cast<double>(standings_[i].stale_until)) continue;
    columns_.clear();
    for (const auto& column : row) columns_.push_back(column.first);
    standings_[i].episodes += row.at("episodes");
    const auto cell = row.find(row.contains(rule->metric) ? rule->metric : "env/" + rule->metric);
    if (cell == row.end() || std::isnan(cell->second)) continue;
    const double weight = weights.contains(cell->first) ? weights.at(cell->first) : 1;
    standings_[i].metric.add({weight * cell->second, weight});
  }
}

std::optional<std::string> CurriculumState::advance_one(size_t index, Communicator& ranks,
                                                        const Backlog& backlog) {
  const std::string& name = curriculum_[index].name;
  const auto* rule = std::get_if<StageRule>(&curriculum_[index].course);
  Standing& now = standings_[index];
  if (!rule || now.stage + 1 == std::ssize(rule->stages)) return std::nullopt;
  if (now.stale_episodes > 0) {
    now.stale_episodes -= std::exchange(now.episodes, 0);
    now.metric = {};
    return std::nullopt;
  }
  if (now.episodes < static_cast<double>(rule->episodes)) return std::nullopt;

  std::array<double, 2> total = {now.metric.sum, now.metric.count};
  ranks.sum(total);
  const bool knew_metric = std::exchange(now.knows_metric, true);
  if (total[1] == 0) {
    if (knew_metric || rule->metric.starts_with("eval")) return std::nullopt;
    return c10::str("warning: env.", name, ".metric is \"", rule->metric,
                    "\", which has not been logged, so its stage cannot advance. The log has ",
                    c10::Join(", ", columns_));
  }
  now.metric = {};
  now.episodes = 0;
  const double mean = total[0] / total[1];
  if (rule->above ? mean < *rule->above : mean > *rule->below) return std::nullopt;
  now.stale_episodes = static_cast<double>(backlog.episodes);
  now.stale_until = backlog.until_frame;
  ++now.stage;
  return c10::str("env.", name, " is now ", rule->stages[now.stage], ", stage ", now.stage + 1,
                  " of ", rule->stages.size(), ": ", rule->metric, " reached ", mean);
}

std::vector<std::string> CurriculumState::advance(Communicator& ranks, const Backlog& backlog) {
  std::vector<std::string> news;
  if (!std::exchange(is_due_, false)) return news;
  for (size_t i = 0; i < curriculum_.size(); ++i) {
    if (auto line = advance_one(i, ranks, backlog)) news.push_back(std::move(*line));
  }
  return news;
}

std::vector<std::string> CurriculumState::shortfalls(int64_t frames) const {
  std::vector<std::string> lines;
  const Metrics now = settings(frames);
  for (const CurriculumSetting& setting : curriculum_) {
    if (now.at(setting.name) == setting.last_value()) continue;
    const bool is_rule = std::holds_alternative<StageRule>(setting.course);
    lines.push_back(
        c10::str("warning: env.", setting.name, " got only to ", now.at(setting.name),
                 ", and evaluations use ", setting.last_value(), ". Raise total_frames, or ",
                 is_rule ? "ease its threshold, or lower log.every_frames" : "lower its frames"));
  }
  return lines;
}

void CurriculumState::expose(State& state) {
  if (!curriculum_.empty()) state.add("is_due", is_due_);
  for (size_t i = 0; i < curriculum_.size(); ++i) {
    if (!std::holds_alternative<StageRule>(curriculum_[i].course)) continue;
    const std::string& name = curriculum_[i].name;
    Standing& now = standings_[i];
    state.add(name + ".stage", now.stage);
    state.add(name + ".sum", now.metric.sum);
    state.add(name + ".count", now.metric.count);
    state.add(name + ".episodes", now.episodes);
    state.add(name + ".stale_episodes", now.stale_episodes);
    state.add(name + ".stale_until", now.stale_until);
    state.add(name + ".knows_metric", now.knows_metric);
  }
}

}  // namespace wick::detail
