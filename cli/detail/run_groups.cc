#include <wick/cli/detail/run_groups.h>

#include <wick/config/detail/document.h>
#include <wick/config/detail/spelling.h>
#include <wick/trainers/detail/run_folder.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>

namespace wick::detail {
namespace {

/// Each value of a config, by its dotted key.
using RunSettings = std::map<std::string, std::string>;

constexpr std::array<std::string_view, 5> kKeysFreeInGroup = {"seed", "device", "threads", "log",
                                                              "checkpoint"};
/// They come first in a label, and their values speak for themselves.
constexpr std::array<const char*, 3> kNamingKeys = {"loss.name", "env.name", "folder"};
/// A label shows every setting that varies, unless there are more than this.
constexpr size_t kFewSettings = 3;

std::vector<std::filesystem::path> runs_under(const std::filesystem::path& folder) {
  const auto is_run = [](const std::filesystem::path& path) {
    std::error_code unreadable;
    return is_regular_file(path / kMetricsFile, unreadable);
  };
  if (!is_directory(folder)) throw InputError("There is no folder " + folder.string() + ".");
  if (is_run(folder)) return {folder};
  std::vector<std::filesystem::path> runs;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (is_run(entry.path())) runs.push_back(entry.path());
  }
  if (runs.empty()) {
    throw InputError(c10::str(folder.string(), " has no ", kMetricsFile,
                              ", and nor has any folder in it. Name the folder of a run."));
  }
  std::sort(runs.begin(), runs.end());
  return runs;
}

/// One spelling for 1e-05, 1.0e-05 and 1e-5.
std::string scalar_setting_text(const Node& node) {
  const std::optional<double> number = parse_number(node.text);
  if (!number || node.quoted || node.text.find_first_of("eE") == std::string::npos)
    return node.text;
  std::string text = number_text(*number);
  if (const size_t point = text.find(".0e"); point != std::string::npos) text.erase(point, 2);
  return text;
}

std::string setting_text(const Node& node) {
  if (node.kind == Node::Kind::kScalar) return scalar_setting_text(node);
  if (node.kind == Node::Kind::kNull) return "null";
  std::vector<std::string> items;
  for (const Node& item : node.children) {
    items.push_back(c10::str(item.key, item.key.empty() ? "" : ":", setting_text(item)));
  }
  return c10::str("[", c10::Join(",", items), "]");
}

void add_settings(const Node& node, const std::string& key, RunSettings& settings) {
  if (node.kind != Node::Kind::kMap) {
    settings[key] = setting_text(node);
    return;
  }
  for (const Node& child : node.children)
    add_settings(child, c10::str(key, ".", child.key), settings);
}

/// The config does not say, but every rank after the first has a file in the checkpoint.
int64_t ranks_of_run(const std::filesystem::path& run) {
  int64_t most = 1;
  std::error_code one_rank;
  for (const auto& saved : std::filesystem::directory_iterator(run / "ranks", one_rank)) {
    while (exists(saved.path() / c10::str("rank", most, ".safetensors"))) ++most;
  }
  return most;
}

RunSettings settings_of_run(const std::filesystem::path& run) {
  // A run started from C++ need not have a config. Those in one folder are taken for seeds.
  if (!exists(run / kConfigFile)) {
    const std::filesystem::path parent = canonical(run).parent_path();
    return {{"folder", parent.filename().string()}, {"path", parent.string()}};
  }
  RunSettings settings = {{"ranks", std::to_string(ranks_of_run(run))}};
  const Node config = load_document(run / kConfigFile);
  for (const Node& entry : config.children) {
    if (std::ranges::count(kKeysFreeInGroup, std::string_view(entry.key)) == 0) {
      add_settings(entry, entry.key, settings);
    }
  }
  return settings;
}

/// How a label shows one setting.
std::string setting_phrase(const RunSettings& settings, const std::string& key) {
  const auto found = settings.find(key);
  if (found == settings.end()) return "no " + key;
  const bool naming = std::count(kNamingKeys.begin(), kNamingKeys.end(), key) > 0;
  return naming ? found->second : key + "=" + found->second;
}

/// The keys on which the groups differ, in order of first appearance.
std::vector<std::string> varying_keys(const std::vector<RunSettings>& all) {
  std::vector<std::string> keys;
  std::map<std::string, std::map<std::string, size_t>> counts;  // By key, then value.
  for (const RunSettings& settings : all) {
    for (const auto& [key, value] : settings) {
      if (!counts.contains(key)) keys.push_back(key);
      ++counts[key][value];
    }
  }
  std::erase_if(keys,
                [&](const std::string& key) { return counts[key].begin()->second == all.size(); });
  return keys;
}

/// The groups that fit the start of a label. Labels that start alike share the work of narrowing.
struct Candidates {
  std::vector<const RunSettings*> groups;
  std::map<std::string, std::map<std::string, std::unique_ptr<Candidates>>>
      parts;  // By key, then phrase.

  Candidates& with(const std::string& key, const std::string& phrase) {
    auto& by_phrase = parts[key];
    if (by_phrase.empty()) {
      for (const RunSettings* group : groups) {
        auto& part = by_phrase[setting_phrase(*group, key)];
        if (!part) part = std::make_unique<Candidates>();
        part->groups.push_back(group);
      }
    }
    return *by_phrase.at(phrase);
  }
};

/// Names, then the group's other keys, then those that it lacks.
std::vector<std::string> in_label_order(std::vector<std::string> keys, const RunSettings& own) {
  const auto lacking = std::stable_partition(
      keys.begin(), keys.end(), [&](const std::string& key) { return own.contains(key); });
  std::ranges::sort(keys.begin(), lacking, {}, [](const std::string& key) {
    return std::pair(std::find(kNamingKeys.begin(), kNamingKeys.end(), key), std::string_view(key));
  });
  return keys;
}

/// Adds settings to the label until no other group fits it.
std::string group_label(const RunSettings& own, const std::vector<std::string>& varying,
                        Candidates& all) {
  const bool show_all = varying.size() <= kFewSettings && !own.contains("folder");
  std::vector<std::string> phrases;
  Candidates* fitting = &all;
  for (const std::string& key : in_label_order(varying, own)) {
    const size_t before = fitting->groups.size();
    if (before == 1 && !show_all) break;
    const std::string phrase = setting_phrase(own, key);
    fitting = &fitting->with(key, phrase);
    if (fitting->groups.size() < before || (show_all && own.contains(key)))
      phrases.push_back(phrase);
  }
  if (!phrases.empty()) return c10::Join(", ", phrases);
  for (const char* key : kNamingKeys) {
    if (own.contains(key)) return own.at(key);
  }
  return "all runs";
}

}  // namespace

std::vector<RunGroup> group_runs(const std::vector<std::string>& folders) {
  if (folders.empty()) throw InputError("Name the folder of at least one run.");
  std::vector<RunGroup> groups;
  std::vector<RunSettings> settings;
  std::map<RunSettings, size_t> group_of;
  std::set<std::string> seen;
  for (const std::string& folder : folders) {
    for (const std::filesystem::path& run : runs_under(folder)) {
      if (!seen.insert(canonical(run).string()).second) continue;
      RunSettings own = settings_of_run(run);
      const size_t index = group_of.try_emplace(own, groups.size()).first->second;
      if (index == groups.size()) {
        groups.push_back({.env = own.contains("env.name") ? own.at("env.name") : ""});
        settings.push_back(std::move(own));
      }
      groups[index].runs.push_back(run);
    }
  }
  const std::vector<std::string> varying = varying_keys(settings);
  Candidates all;
  for (const RunSettings& own : settings) all.groups.push_back(&own);
  for (size_t i = 0; i < groups.size(); ++i)
    groups[i].label = group_label(settings[i], varying, all);
  return groups;
}

}  // namespace wick::detail
