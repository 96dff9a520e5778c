#include <wick/config/detail/moving_keys.h>

#include <wick/config/detail/spelling.h>

#include <cmath>

namespace wick::detail {
namespace {

bool is_typed_whole(const std::string& text) {
  return parse_number(text) && text.find_first_of(".eE") == std::string::npos;
}

bool is_rule(const Config& own) {
  return std::ranges::any_of(std::array{"stages", "metric", "above", "below"},
                             [&](const char* key) { return own.has(key); });
}

/// Other columns are the environment's, the loss's or a hook's, and show only as the run goes.
void check_metric(const Config& rule, const Config& root, const std::string& metric) {
  const std::vector<std::string> own = {"episode_return", "episode_length", "eval_return"};
  const std::optional<std::string> guess = nearest_name(metric, own, true);
  if (metric.empty() || (guess && *guess != metric))
    rule.fail("metric", c10::str("the log has no \"", metric, "\". Did you mean \"",
                                 guess.value_or(own[0]), "\"?"));
  const bool is_evaluated = metric == "eval_return" || metric.starts_with("eval/");
  if (is_evaluated && !root.overrides("eval").has_value("every_frames"))
    rule.fail("metric", "is logged only by evaluations during the run. Set eval.every_frames.");
}

StageRule read_rule(const Config& own, const Config& root, Range range, bool whole) {
  StageRule rule;
  Fields fields = rule.fields();
  fields[0].range = range;
  own.read(fields);
  if (rule.stages.size() < 2 || rule.above.has_value() == rule.below.has_value()) {
    // More likely than a missing key is a misspelt one.
    const std::vector<std::string> unknown = own.unread_keys();
    own.fail(unknown.empty() ? "" : unknown[0],
             c10::str(unknown.empty() ? "" : "unknown key. ",
                      "A rule needs two stages or more, and either above or below, as in ",
                      "{stages: [1, 2, 3], metric: episode_return, above: 100}."));
  }
  for (const double stage : rule.stages) {
    if (whole && stage != std::round(stage))
      own.fail("stages", c10::str("expected whole numbers, found ", stage, "."));
  }
  check_metric(own, root, rule.metric);
  return rule;
}

/// Whether a value of a free-form mapping has the keys of a schedule or a rule, and no others.
bool looks_like_curriculum(const Node& value) {
  const auto has_only = [&](std::initializer_list<std::string_view> keys) {
    return std::ranges::all_of(value.children, [&](const Node& entry) {
      return std::ranges::count(keys, std::string_view(entry.key)) > 0;
    });
  };
  const auto has_number = [&](const char* key) {
    return value.find(key) && !value.find(key)->quoted && parse_number(value.find(key)->text);
  };
  if (value.find("stages"))
    return (value.find("above") || value.find("below")) &&
           has_only({"stages", "metric", "above", "below", "episodes"});
  return has_number("start") && has_number("end") && has_only({"start", "end", "frames", "curve"});
}

bool is_of_whole_numbers(const Node& course) {
  const Node* stages = course.find("stages");
  if (!stages) return is_whole_range(course.find("start")->text, course.find("end")->text);
  return std::ranges::all_of(stages->children, is_typed_whole, &Node::text);
}

/// As Python would have it: a float has a point.
Node python_number(Node place, double value, bool whole) {
  std::string text = number_text(value);
  if (!whole && is_typed_whole(text)) text += ".0";
  return {.kind = Node::Kind::kScalar, .key = std::move(place.key), .text = std::move(text)};
}

}  // namespace

bool is_whole_range(const std::string& from, const std::string& to) {
  const bool is_fraction = (from == "0" && to == "1") || (from == "1" && to == "0");
  return is_typed_whole(from) && is_typed_whole(to) && !is_fraction;
}

Config MovingKeys::watching(Config env, std::shared_ptr<MovingKeys> found) {
  env.moving_ = std::move(found);
  return env;
}

Config MovingKeys::fixed_at(const Config& env, const Metrics& settings) {
  auto keys = std::make_shared<MovingKeys>();
  keys->settings_ = settings;
  return watching(env.unread_root().section("env"), std::move(keys));
}

double MovingKeys::read(const Config& section, const std::string& key, Range range, bool whole) {
  const std::string name = section.path(key).substr(std::string_view("env.").size());
  if (settings_.contains(name)) return settings_.at(name);

  const Config plain = watching(section, nullptr);
  CurriculumSetting setting{.name = name, .whole = whole};
  if (is_rule(plain.section(key))) {
    setting.course = read_rule(plain.section(key), section.unread_root(), range, whole);
  } else {
    double first = 0;
    std::optional<Schedule> schedule;
    plain.read_scheduled(key, first, schedule, plain.total_frames(), range);
    setting.course = schedule.value();
  }
  settings_[name] = setting.last_value();
  curriculum_.push_back(std::move(setting));
  return settings_[name];
}

void MovingKeys::read_kwargs(const Config& section, const std::string& key, Node& mapping) {
  if (!in_kwargs_ || !section.has_mapping(key)) return;
  const Config kwargs = section.section(key);
  for (Node& entry : mapping.children) {
    const Node& typed = *kwargs.take(entry.key);
    if (!looks_like_curriculum(typed)) {
      if (typed.find("stages") || (typed.find("start") && typed.find("end")))
        kwargs.note(
            entry.key,
            "goes to Python as a mapping. A schedule has only start, end, frames and "
            "curve; a rule has stages, above or below, and only metric and episodes besides");
      continue;
    }
    if (typed.find("start") && typed.children.size() == 2) {
      is_ambiguous_ = true;
      kwargs.note(entry.key, "is a schedule. To give Python the mapping itself, set edition to 1");
    }
    const bool whole = is_of_whole_numbers(typed);
    entry = python_number(entry, read(kwargs, entry.key, {}, whole), whole);
    // The resolved config spells 1.0 as 1, so the numbers stay as they were typed.
    for (const char* numbers : {"start", "end", "stages"}) {
      if (typed.find(numbers)) kwargs.section(entry.key).keep(numbers);
    }
    if (whole && !typed.find("stages"))
      kwargs.note(entry.key, "moves in whole numbers. For fractions, give an end a decimal point");
  }
}

}  // namespace wick::detail
