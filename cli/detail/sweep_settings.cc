#include <wick/cli/detail/sweep_settings.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/seed_options.h>
#include <wick/cli/detail/seed_set.h>
#include <wick/cli/detail/sweep_space.h>
#include <wick/config/detail/key_groups.h>
#include <wick/config/detail/recipe.h>
#include <wick/config/detail/sections.h>

#include <iostream>
#include <set>

namespace wick::detail {
namespace {

Node with_value(Node config, const std::string& key, Node value) {
  apply_override(config, key + "=null");  // For its errors, such as a key inside a list.
  Node* place = &config;
  for (const std::string& level : Key(key).levels()) {
    place = &(*place)[level];
    if (place->where.ends_with("=null\"")) place->where = value.where;
  }
  value.key = place->key;
  *place = std::move(value);
  return config;
}

bool has_list_at(const Node& config, const std::string& key) {
  const Node* place = &config;
  for (const std::string& level : Key(key).levels()) place = place ? place->find(level) : nullptr;
  return place && place->kind == Node::Kind::kList;
}

/// By the field tables. A role or an encoder takes the keys of a network, so the middle of a key is
/// not compared. Python's keywords have no table.
bool is_listed_as_list(const Registry& registry, const std::string& key) {
  const std::vector<std::string> levels = Key(key).levels();
  if (key.starts_with("env.kwargs.")) return levels.size() > 3 && levels.back() == "stages";
  bool is_list = false, is_other = false;
  for (const KeyGroup& group : key_groups(registry)) {
    if (!group.prefix.starts_with(levels[0] + ".")) continue;
    for (const OptionInfo& option : group.options) {
      if (("." + option.name).ends_with("." + levels.back()))
        (option.allowed.starts_with("a list") ? is_list : is_other) = true;
    }
  }
  return is_list && !is_other;
}

/// Returns are comparable only on one task, and at the same frames.
bool changes_returns(const std::string& key) {
  const std::vector<std::string> levels = Key(key).levels();
  if (levels[0] != "env") return key == "total_frames";
  return levels.size() == 1 || levels[1] == "max_episode_steps" ||
         std::ranges::count(EnvKeys().fields(), levels[1], &Field::name) == 0;
}

class SweepBuilder {
 public:
  SweepBuilder(const Arguments& arguments, const std::filesystem::path& folder)
      : arguments_(arguments), plan_{.folder = folder}, base_(load_document(arguments.config)) {
    for (const std::string& argument : arguments.overrides) add_argument(argument);
    SeedPlan placement;
    read_placement(arguments, placement);
    plan_.jobs = placement.jobs;
    plan_.devices = placement.devices;
    if (!plan_.devices.empty())
      apply_override(base_, "device=" + parse_devices(plan_.devices, "--devices")[0]);
    std::erase_if(axes_, [this](const SweepAxis& axis) { return takes_whole_list(axis); });
    for (const SweepAxis& axis : axes_) check_axis(axis);
    if (axes_.empty())
      throw InputError(
          "Nothing is swept. Give a key several values, as in 'optimizer.lr=[1e-4,1e-3]' "
          "or 'network.hidden=[[32],[64,64]]'.");
  }

  SweepPlan build() {
    TopLevelKeys keys;
    read_some(Config(base_), keys, {"seed"});
    plan_.seeds = arguments_.seeds.empty() ? std::vector{keys.seed}
                                           : parse_seeds(arguments_.seeds, "--seeds");
    plan_.stops_early = !arguments_.keep_all;
    for (const SweepAxis& axis : axes_) {
      plan_.keys.push_back(axis.key);
      if (changes_returns(axis.key) && std::exchange(plan_.stops_early, false))
        note("no trial is stopped early, because returns under different " + axis.key +
             " do not compare");
    }
    for (const SweepPoint& point : points(keys.seed)) {
      SweepPlan::Setting& setting = plan_.settings.emplace_back();
      std::ranges::transform(point, std::back_inserter(setting.values), flow_text);
      setting.config = to_yaml(shared_by_seeds(resolved(point)));
    }
    return plan_;
  }

 private:
  void note(const std::string& line) {
    if (noted_.insert(line).second) std::cout << "note: " << line << '\n';
  }

  void add_argument(const std::string& argument) {
    std::optional<SweepAxis> axis = parse_axis(argument);
    const std::string key = argument.substr(0, argument.find('='));
    if (key == "seed" && (axis || !arguments_.seeds.empty()))
      throw InputError("A sweep's seeds come from --seeds, as in --seeds 1-3. Remove seed=.");
    if (key == "device" && axis)
      throw InputError("device cannot be swept. To use several, give --devices.");
    for (const SweepAxis& earlier : axes_) {
      if ((earlier.key + ".").starts_with(key + "."))
        throw InputError(c10::str("argument \"", argument, "\" would undo \"", earlier.argument,
                                  "\". Remove it, or put it first."));
      if (!axis && key.starts_with(earlier.key + "."))
        throw InputError(c10::str("argument \"", argument, "\" would be undone by \"",
                                  earlier.argument, "\". Put it in each of those values."));
    }
    if (!changed_.insert(key).second && !axis)
      note(key + " is given twice, and only the last counts. To sweep it, write [a,b]");
    if (axis) return axes_.push_back(std::move(*axis));
    apply_override(base_, argument);
  }

  /// Whether a flat list is the value of a key that takes one. If so, it becomes a plain change.
  bool takes_whole_list(const SweepAxis& axis) {
    const auto is_list = [](const Node& value) { return value.kind == Node::Kind::kList; };
    if (axis.span || std::ranges::any_of(axis.values, is_list)) return false;
    if (!has_list_at(base_, axis.key) && !is_listed_as_list(arguments_.registry, axis.key))
      return false;
    apply_override(base_, axis.argument);
    note(axis.key + " takes a list, so it is not swept. To sweep it, give a list of lists");
    return true;
  }

  static void check_axis(const SweepAxis& axis) {
    if (axis.values.empty() || axis.has_repeats)
      throw InputError(
          c10::str("argument \"", axis.argument, "\": give one value or more, each once."));
  }

  std::vector<SweepPoint> points(uint64_t seed) {
    if (arguments_.random.empty()) return sweep_grid(axes_);
    const auto count = static_cast<size_t>(parse_count(arguments_.random, "--random"));
    std::vector<SweepPoint> drawn = sweep_sample(axes_, count, seed);
    if (drawn.size() < count)
      note(c10::str("there are only ", drawn.size(),
                    " different settings. For fractions, write a range as 1.0..3.0"));
    // A mistake is one even in a value that was not drawn.
    for (size_t i = 0; i < axes_.size(); ++i) {
      SweepPoint probe = drawn[0];
      for (const Node& value : axes_[i].values) {
        probe[i] = value;
        resolved(probe);
      }
    }
    return drawn;
  }

  Node resolved(const SweepPoint& point) {
    Node config = base_;
    for (size_t i = 0; i < axes_.size(); ++i) config = with_value(config, axes_[i].key, point[i]);
    const Recipe recipe = build_new_recipe(arguments_.registry, config);
    if (recipe.trainer->options().eval.episodes == 0)
      throw InputError(
          "A sweep ranks its settings by their final evaluation. Set eval.episodes above 0.");
    for (const std::string& line : recipe.notes) note(line);
    for (const CurriculumSetting& moving : recipe.trainer->options().curriculum) {
      if (std::holds_alternative<StageRule>(moving.course) &&
          std::exchange(plan_.stops_early, false))
        note("no trial is stopped early, because returns at different stages of env." +
             moving.name + " do not compare");
    }
    const Node* play = recipe.resolved.find("self_play");
    if (play && play->kind == Node::Kind::kMap && std::exchange(plan_.stops_early, false))
      note("no trial is stopped early, because returns against different opponents do not compare");
    return recipe.resolved;
  }

  const Arguments& arguments_;
  SweepPlan plan_;
  Node base_;
  std::vector<SweepAxis> axes_;
  std::set<std::string> changed_, noted_;
};

}  // namespace

SweepPlan plan_sweep(const Arguments& arguments, const std::filesystem::path& folder) {
  return SweepBuilder(arguments, folder).build();
}

}  // namespace wick::detail
