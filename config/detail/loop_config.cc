#include <wick/config/detail/loop_config.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/document.h>
#include <wick/config/detail/sections.h>
#include <wick/config/detail/spelling.h>
#include <wick/replay/hindsight.h>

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

const Registry::SamplerEntry& pick_sampler(const Config& section, const Registry& registry) {
  try {
    return pick_named(section, registry.samplers());
  } catch (const InputError& error) {
    throw InputError(c10::str(error.what(), " Register yours with Registry::add_sampler."));
  }
}

void read_sampler(const Config& replay, const Registry& registry, ReplayOptions& options) {
  const Config section = replay.section("sampler");
  if (!replay.has_value("sampler")) return;
  if (options.priority)
    replay.fail("sampler", "would replace that of replay.prioritized. Remove one of the two.");
  const Registry::SamplerEntry& entry = pick_sampler(section, registry);
  options.sampler = report_errors_at(section, "", [&] { return entry.build(section, options); });
}

const Registry::HookEntry& hook_named(const Config& hooks, const std::string& name,
                                      const Registry& registry) {
  std::vector<std::string> names;
  for (const Registry::HookEntry& entry : registry.hooks()) {
    if (lower_case(entry.name) == lower_case(name)) return entry;
    names.push_back(entry.name);
  }
  const std::optional<std::string> guess = nearest_name(name, names, true);
  hooks.fail(name, c10::str("there is no such hook. ",
                            guess ? "Did you mean \"" + *guess + "\"? " : "", "Valid: ",
                            c10::Join(", ", names), ". Register yours with Registry::add_hook."));
}

/// Moves the steps of replay.from into a buffer of their own.
void share_batches(const Config& replay, double share, Context& context, InitialSteps& steps,
                   AgentSetup& setup) {
  auto& options = std::get<OffPolicyOptions>(setup.loop);
  if (setup.replay_from.empty())
    replay.fail("share",
                "says how much of each batch comes from replay.from, which is not set. Set that, "
                "or remove this.");
  if (options.offline)
    replay.fail("share", "an offline run has no steps of its own to mix. Remove one of the two.");
  const bool is_recurrent = !setup.agent.memory_spec().empty();
  const int64_t rows =
      std::max<int64_t>(options.batch_size / (is_recurrent ? options.sequence_length : 1), 1);
  if (share > 0 && std::llround(share * static_cast<double>(rows)) == 0) {
    replay.fail("share", c10::str("comes to none of a batch's ", rows,
                                  is_recurrent ? " sequences" : " steps",
                                  ". Raise it, or trainer.batch_size."));
  }
  ReplayOptions own{.n_step = options.replay.n_step,
                    .priority = options.replay.priority,
                    .device = options.replay.device,
                    .seed = derive_seed(communicator().own_seed(setup.run.seed), "second_replay")};
  if (own.n_step > 1) own.gamma = setup.agent.loss->coefficient("gamma").cpu().item<double>();
  const StepLayout layout{context.spec(), setup.agent.policy->action_key()};
  own.capacity = steps.second_capacity();
  read_sampler(replay, context.registry(), own);
  options.second_replay = {steps.second_buffer(own, layout), share};
  setup.replay_from.clear();
}

}  // namespace

void read_on_policy(const Config& root, const LossInfo& loss, AgentSetup& setup) {
  auto& options = setup.loop.emplace<OnPolicyOptions>();
  options.epochs = loss.epochs;
  read_trainer(root, options.fields(), setup.agent);
}

void read_off_policy(Context& context, InitialSteps& steps, AgentSetup& setup) {
  const Config& root = context.root();
  auto& options = setup.loop.emplace<OffPolicyOptions>(context.default_loop());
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
  if (!steps.source().empty() && !replay.has("capacity") && !replay.has_value("share")) {
    // A run's own steps must not push out the first ones at once.
    const int64_t size = steps.data().size(), usual = options.replay.capacity;
    if (size > usual) options.replay.capacity = options.offline ? size : size + usual;
  }
  replay.read(options.replay.fields());
  if (options.replay.n_step > 1) check_n_step(replay, setup.agent);
  ReplayConfigKeys keys{options};
  read_some(root.overrides("replay"), keys, {"device", "extra_keys"});
  if (replay.has("device"))
    options.replay.device = report_errors_at(replay, "device", [&] { return Device(keys.device); });
  read_some(replay, keys, {"prioritized"});
  if (keys.prioritized) {
    if (options.replay.sampler)
      replay.fail("prioritized", "cannot apply, because this loss draws its own steps. Remove it.");
    if (root.edition() > 1) options.priority = Priority::kAbsolute;
    replay.read(keys.priority_fields(), {setup.run.total_frames});
    options.replay.priority = keys.priorities;
  }
  read_sampler(replay, context.registry(), options.replay);
  if (!keys.prioritized && !options.replay.sampler)
    note_unused_weights(root.section("loss"), setup.agent);
  if (options.replay.sampler) options.priority = Priority::kAbsolute;

  read_some(replay, keys, {"from"});
  setup.replay_from = keys.from;
  if (options.offline && keys.from.empty()) {
    const bool is_asked = root.section("trainer").has("offline");
    root.section(is_asked ? "trainer" : "loss")
        .fail(is_asked ? "offline" : "name",
              "an offline run needs steps to learn from. Set replay.from.");
  }
  read_some(root.overrides("replay"), keys, {"share"});
  if (keys.share) share_batches(replay, *keys.share, context, steps, setup);
}

void read_demonstrations(Context& context, InitialSteps& steps, const Agent& agent) {
  if (steps.source().empty())
    context.root().section("loss").fail("name", "this loss needs demonstrations. Set replay.from.");
  steps.fill(*context.demonstrations(), {},
             {.spec = context.spec(), .action = agent.policy->action_key(), .outcomes = false});
}

void read_hooks(Context& context, Agent& agent) {
  const Config hooks = context.root().section("hooks");
  for (const std::string& key : hooks.keys()) {
    const Registry::HookEntry& entry = hook_named(hooks, key, context.registry());
    if (hooks.has_value(key) && !hooks.has_mapping(key)) {
      bool is_on = false;
      hooks.read(key, is_on);
      if (is_on) hooks.fail(key, "write {} for a hook with its defaults, or false for none.");
      continue;
    }
    if (!hooks.has_value(key)) hooks.note(key, "is on, with its defaults. Write false for none");
    hooks.keep(key);  // The resolved config must name even a hook that has no options.
    const Config section = hooks.section(key);
    agent.hooks.add(entry.name, report_errors_at(section, "", [&] {
                      return entry.build(section, agent, context);
                    }));
  }
}

}  // namespace wick::detail
