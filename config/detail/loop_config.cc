#include <wick/config/detail/loop_config.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>
#include <wick/config/detail/spelling.h>

namespace wick::detail {
namespace {

bool has_td_loss(const Module& loss) {
  const auto is_td_loss = [](const Module& module) {
    return dynamic_cast<const TDLoss*>(&module) != nullptr;
  };
  return is_td_loss(loss) || !find_modules(loss, is_td_loss).empty();
}

/// A config whose recurrence is turned off for comparison may keep its keys for sequences.
void read_trainer(const Config& root, Fields fields, const Agent& agent) {
  for (Field& field : fields) {
    if (field.name != "sequence_length" && field.name != "burn_in") continue;
    field.applies = [&agent] { return !agent.memory_spec().empty(); };
    field.why_unused = "without network.recurrent";
  }
  root.section("trainer").read(fields);
}

void note_whole_sequences(const Config& trainer, const OffPolicyOptions& options) {
  const int64_t length = options.sequence_length;
  if (options.batch_size % length == 0) return;
  const int64_t steps = std::max<int64_t>(options.batch_size / length, 1) * length;
  trainer.note("batch_size", c10::str("becomes ", steps, ", in whole sequences of ", length));
}

void check_n_step(const Config& replay, const Agent& agent) {
  if (!has_td_loss(*agent.loss))
    replay.fail("n_step",
                "needs a loss that discounts by the steps taken. Derive it from wick::TDLoss.");
}

void note_unused_weights(const Config& loss, const Agent& agent) {
  if (!loss.has("normalize_weights") || !has_td_loss(*agent.loss)) return;
  bool normalized = false;
  loss.read("normalize_weights", normalized);
  if (normalized) loss.note_unused("normalize_weights", "without replay.prioritized");
}

void read_sampler(const Config& replay, const Registry& registry, ReplayOptions& options) {
  const Config section = replay.section("sampler");
  if (!replay.has_value("sampler")) return;
  if (registry.samplers().empty())
    replay.fail("sampler",
                "this program has no samplers. Register yours with Registry::add_sampler.");
  if (options.priority)
    replay.fail("sampler", "would replace that of replay.prioritized. Remove one of the two.");
  const Registry::SamplerEntry& entry = pick_named(section, registry.samplers());
  options.sampler = report_errors_at(section, "", [&] { return entry.build(section, options); });
}

const Registry::HookEntry& hook_named(const Config& hooks, const std::string& name,
                                      const Registry& registry) {
  std::vector<std::string> names;
  for (const Registry::HookEntry& entry : registry.hooks()) {
    if (lower_case(entry.name) == lower_case(name)) return entry;
    names.push_back(entry.name);
  }
  if (names.empty())
    hooks.fail(name, "this program has no hooks. Register yours with Registry::add_hook.");
  const std::optional<std::string> guess = nearest_name(name, names, true);
  hooks.fail(name,
             c10::str("there is no such hook. ", guess ? "Did you mean \"" + *guess + "\"? " : "",
                      "Valid: ", c10::Join(", ", names), "."));
}

}  // namespace

void read_on_policy(const Config& root, const LossInfo& loss, AgentSetup& setup) {
  auto& options = setup.loop.emplace<OnPolicyOptions>();
  options.epochs = loss.epochs;
  read_trainer(root, options.fields(), setup.agent);
}

void read_off_policy(const Config& root, const Registry& registry, AgentSetup& setup) {
  auto& options = setup.loop.emplace<OffPolicyOptions>();
  read_trainer(root, options.fields(), setup.agent);
  if (setup.agent.memory_spec().empty()) {
    options.burn_in = 0;
  } else {
    note_whole_sequences(root.section("trainer"), options);
  }
  if (options.offline) {
    root.section("trainer").note_unused("warmup_frames", "in an offline run");
    root.note_unused("exploration", "in an offline run");
  }

  const Config replay = root.section("replay");
  replay.read(options.replay.fields());
  if (options.replay.n_step > 1) check_n_step(replay, setup.agent);
  ReplayConfigKeys keys{options};
  read_some(root.overrides("replay"), keys, {"device", "extra_keys"});
  if (replay.has("device"))
    options.replay.device = report_errors_at(replay, "device", [&] { return Device(keys.device); });
  read_some(replay, keys, {"prioritized"});
  if (keys.prioritized) {
    if (root.edition() > 1) options.priority = Priority::kAbsolute;
    replay.read(keys.priority_fields(), {setup.run.total_frames});
    options.replay.priority = keys.priorities;
  }
  read_sampler(replay, registry, options.replay);
  if (!keys.prioritized && !options.replay.sampler)
    note_unused_weights(root.section("loss"), setup.agent);
  if (options.replay.sampler) options.priority = Priority::kAbsolute;

  read_some(replay, keys, {"from"});
  setup.replay_from = keys.from;
  if (options.offline && keys.from.empty())
    root.section("trainer").fail("offline",
                                 "an offline run needs steps to learn from. Set replay.from.");
}

void read_hooks(Context& context, Agent& agent) {
  const Config hooks = context.root().section("hooks");
  for (const std::string& key : hooks.unread_keys()) {
    const Registry::HookEntry& entry = hook_named(hooks, key, context.registry());
    if (hooks.has_value(key) && !hooks.has_mapping(key)) {
      bool is_on = false;
      hooks.read(key, is_on);
      if (is_on) hooks.fail(key, "write {} for a hook with its defaults, or false for none.");
      continue;
    }
    hooks.keep(key);  // The resolved config must name even a hook that has no options.
    const Config section = hooks.section(key);
    agent.hooks.add(entry.name, report_errors_at(section, "", [&] {
                      return entry.build(section, agent, context);
                    }));
  }
}

}  // namespace wick::detail
