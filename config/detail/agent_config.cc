#include <wick/config/detail/agent_config.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/groups_config.h>
#include <wick/config/detail/loop_config.h>
#include <wick/config/detail/opponents.h>
#include <wick/config/detail/optimizer_config.h>
#include <wick/config/detail/sections.h>
#include <wick/core/detail/action_parts.h>
#include <wick/modules/memory_keeper.h>

namespace wick::detail {
namespace {

void read_evaluation(const Config& section, EvalOptions& eval) {
  read_some(section, eval, {"episodes"});
  read_evaluation_limit(section, eval.max_episode_steps);
  read_some(section, eval, {"every_frames"});
  // Only a saved config, whose evaluations a resumed run turns off, has the rest with a null.
  const bool turned_off = section.has("every_frames") && section.has("periodic_episodes");
  if (!eval.every_frames && !turned_off) {
    for (const char* key : {"periodic_episodes", "target_return", "patience"}) {
      if (section.has(key))
        section.fail(key, "applies to evaluations during the run. Set eval.every_frames too.");
    }
    return;
  }
  read_some(section, eval, {"periodic_episodes", "target_return", "patience"});
  if (!eval.every_frames)
    eval = {.episodes = eval.episodes, .max_episode_steps = eval.max_episode_steps};
}

/// A loss of the first release knows nothing of starts. If the config settles its edition, a policy
/// of the user's own is trusted to.
void check_starts(const Config& loss, const Policy& policy, const Spec& action,
                  bool settles_edition) {
  const std::vector<int64_t> starts = policy.action_starts();
  if (!has_start(action.starts()) || starts == action.starts() ||
      (starts.empty() && settles_edition))
    return;
  const std::string reason = c10::str(
      "the action is ", action, ", and the loss's policy counts from 0. Give its actor that start");
  in_this_edition(reason, [&] { loss.fail("name", reason + "."); });
}

void check_kl_keys(const Config& root, const AgentSetup& setup) {
  const auto& loop = std::get<OnPolicyOptions>(setup.loop);
  if (loop.epochs == 1 && loop.minibatch_size.value_or(INT64_MAX) / setup.num_envs >= loop.steps) {
    for (const char* key : {"target_kl", "desired_kl"})
      root.section("trainer").note_unused(key, "with only one update for each batch");
  }
  const LearnerOptions& learner = setup.run.learner;
  const UpdateOptions& actor =
      learner.groups.contains("actor") ? learner.groups.at("actor") : learner.update;
  if (loop.desired_kl && actor.lr_schedule) {
    root.section("trainer").fail(
        "desired_kl",
        "adapts the learning rate, which has a schedule too. Give optimizer.lr one number.");
  }
}

void check_needs_no_env(const Config& root, const AgentSetup& setup) {
  const auto* loop = std::get_if<OffPolicyOptions>(&setup.loop);
  if (!loop) root.section("loss").fail("name", "this loss needs an environment. Set env.name.");
  if (!loop->offline)
    root.section("trainer").fail("offline", "collecting needs an environment. Set env.name.");
  if (setup.run.eval.episodes > 0 || setup.run.eval.every_frames)
    root.section("eval").fail("", "an evaluation needs an environment. Set env.name.");
}

}  // namespace

std::string read_run(const Config& root, RunOptions& run) {
  TopLevelKeys keys;
  root.read(keys.fields());
  if (!keys.fast_path && keys.compile == true) root.note_unused("compile", "without fast_path");
  run.seed = keys.seed;
  run.threads = static_cast<int>(keys.threads);
  run.fast_path = keys.fast_path;
  run.compile = keys.compile;
  run.total_frames = keys.total_frames;
  return keys.device;
}

Device read_device(const Config& root, const std::string& name) {
  return report_errors_at(root, "device", [&] { return Device(name); });
}

void read_evaluation_limit(const Config& section, std::optional<int64_t>& limit) {
  EvalOptions options{.max_episode_steps = limit};
  if (section.edition() == 1) options.max_episode_steps = EvaluateOptions().max_steps;
  read_some(section, options, {"max_episode_steps"});
  limit = options.max_episode_steps;
}

Agent build_agent(Context& context) {
  const Config loss = context.root().section("loss");
  const Registry::LossEntry& algorithm = pick_named(loss, context.registry().losses());
  Agent agent = report_errors_at(loss, "", [&] { return algorithm.build(loss, context); });
  if (!agent.loss || !agent.policy)
    loss.fail("name", "its factory must return both a loss and a policy.");
  const CompositeSpec acting_state = agent.acting()->state_spec();
  Sequence::Stages others = context.memories();
  std::erase_if(others, [&](const auto& memory) {
    return std::ranges::all_of(memory->state_spec().keys(),
                               [&](const Key& key) { return acting_state.find(key) != nullptr; });
  });
  if (!others.empty()) agent.explorer = std::make_shared<MemoryKeeper>(agent.acting(), others);
  agent.loss->to(context.device());  // LibTorch's own layers start on the CPU.
  agent.acting()->to(context.device());
  return agent;
}

Context::Networks read_learning(Context& context, InitialSteps& steps, AgentSetup& setup) {
  const Config &root = context.root(), loss = root.section("loss");
  setup.agent = build_agent(context);
  Context::Networks networks = context.networks();  // Hooks may add their own.
  check_starts(loss, *setup.agent.policy, context.spec().action, root.has("edition"));

  const Registry::LossEntry& algorithm = pick_named(loss, context.registry().losses());
  if (algorithm.loop == Loop::kOffPolicy) {
    read_off_policy(context, steps, setup);
  } else {
    read_on_policy(root, algorithm, setup);
  }
  read_optimizers(root.section("optimizer"), *setup.agent.loss, setup.run);
  if (algorithm.loop == Loop::kOnPolicy) check_kl_keys(root, setup);
  read_hooks(context, setup.agent);
  if (context.wants_demonstrations()) read_demonstrations(context, steps, setup.agent);
  return networks;
}

WarmStart read_agent(const Config& root, const Registry& registry, const EnvSpec& spec,
                     InitialSteps& steps, AgentSetup& setup, bool is_data_only) {
  RunOptions& run = setup.run;
  Context::Networks networks;
  if (spec.agents) {
    read_groups(root, registry, *spec.agents, setup);
    setup.self_play = read_self_play(root, registry, spec, run.total_frames);
  } else {
    Context context(root, registry, spec, setup.num_envs, run);
    context.default_loop().offline = is_data_only;
    networks = read_learning(context, steps, setup);
  }

  if (is_data_only) run.eval.episodes = 0;
  read_evaluation(root.section("eval"), run.eval);
  if (is_data_only) check_needs_no_env(root, setup);
  root.section("eval").read(EvalKeys().fields());
  run.log.every_frames = std::max<int64_t>(run.total_frames / 100, 1);
  root.section("log").read(run.log.fields());
  read_some(root.section("checkpoint"), run.checkpoint, {"every_frames"});
  const auto replays = [](const auto& own) {
    return std::holds_alternative<OffPolicyOptions>(own.loop);
  };
  if (replays(setup) || std::ranges::any_of(setup.groups, replays))
    read_some(root.section("checkpoint"), run.checkpoint, {"replay"});

  InitKeys init;
  root.section("init").read(init.fields());
  run.pretrained = !init.from.empty();
  return {init.from, init.critics, networks};
}

}  // namespace wick::detail
