#pragma once
// What Wick itself registers, and what those factories share.
#include <wick/config/registry.h>
#include <wick/core/checks.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/units.h>
#include <wick/objectives/functional.h>

namespace wick::detail {

void add_built_in_envs(Registry& registry);
void add_mujoco_envs(Registry& registry);
void add_gym_envs(Registry& registry);
/// The start of the name of an environment that was given to Wick's Python package as an object.
constexpr const char* kHostedPrefix = "python:";
class GymChannel;
void add_hosted_envs(Registry& registry, std::function<std::unique_ptr<GymChannel>()> connect);
void add_built_in_networks(Registry& registry);
void add_on_policy_losses(Registry& registry);
void add_built_in_estimators(Registry& registry);
void add_off_policy_losses(Registry& registry);
void add_imitation_losses(Registry& registry);
void add_team_losses(Registry& registry);
void add_built_in_opponents(Registry& registry);
void add_novelty_hook(Registry& registry);

/// The entry that the section's `name` picks.
template <class Entry>
const Entry& pick_named(const Config& section, const std::vector<Entry>& entries,
                        std::optional<size_t> fallback = {}) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.push_back(entry.name);
  return entries[section.pick("name", names, fallback)];
}

/// Runs `build`, and reports the library's errors as mistakes at `key`.
template <class Build>
auto report_errors_at(const Config& section, const std::string& key, Build build) {
  try {
    return build();
  } catch (const TooLarge& error) {
    section.fail(key.empty() && section.has(error.option()) ? error.option() : key, error.msg());
  } catch (const c10::ValueError& error) {
    section.fail(key, out_of_memory_text(error).value_or(error.msg()));
  } catch (const std::system_error& error) {
    section.fail(key, error.what() + std::string("."));
  } catch (const std::exception& error) {
    if (const auto text = out_of_memory_text(error)) section.fail(key, *text);
    throw;
  }
}

/// An actor's options, with the form of the environment's discrete action filled in.
template <class ActorOptions>
ActorOptions for_action(const Context& context, ActorOptions options = {}) {
  context.require_discrete_action();
  options.one_hot = context.spec().action.kind() == Spec::Kind::kOneHot;
  options.start = context.spec().action.start();
  return options;
}

/// What the config's edition has networks and losses measure actions in.
inline Units units_of(const Config& config) {
  return config.edition() > 1 ? Units::kStandard : Units::kEnvironment;
}

}  // namespace wick::detail
