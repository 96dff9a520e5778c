#include <wick/config/agent_setup.h>

#include <wick/config/detail/agent_config.h>
#include <wick/config/detail/resume_config.h>
#include <wick/config/detail/sections.h>
#include <wick/config/detail/sources.h>
#include <wick/envs/transforms.h>

namespace wick {
namespace {

void note_unread_keys(const Config& section) {
  for (const std::string& key : section.unread_keys()) {
    section.keep(key);
    section.note_unused(key, "here: the program makes its own environments");
  }
}

}  // namespace

AgentSetup make_agent(const Config& config, const EnvSpec& spec, const Registry& registry) {
  AgentSetup setup;
  const DeviceScope device(detail::read_device(config, detail::read_run(config, setup.run)));
  torch::manual_seed(derive_seed(setup.run.seed, "libtorch"));

  const Config env = config.section("env");
  env.keep("name");
  detail::EnvKeys keys;
  read_some(env, keys, {"num_envs"});
  setup.num_envs = keys.num_envs;
  if (!spec.action.low().empty()) {
    read_some(env, keys, {"clip_actions"});
    setup.clip_actions = keys.clip_actions;
  }
  detail::InitialSteps steps(config);
  const detail::WarmStart warm_start = detail::read_agent(config, registry, spec, steps, setup);
  note_unread_keys(env);
  note_unread_keys(config.section("collector"));
  if (spec.agents) config.section("eval").keep("opponent");
  for (const char* key : {"fresh_envs", "opponent"})
    config.section("eval").note_unused(key, "here: the program makes its own environments");

  const detail::Node resolved = config.finish();
  setup.run.config = to_yaml(resolved);
  setup.run.check_saved_config = [config, resolved](const std::string& saved) {
    check_resumable(config, resolved, detail::parse_document(saved, "the checkpoint's config"));
  };
  detail::load_warm_start(config, registry, warm_start, setup, spec, nullptr);
  setup.notes = config.notes();
  return setup;
}

std::unique_ptr<Trainer> make_trainer(Environments envs, AgentSetup setup) {
  if (!setup.groups.empty())
    return std::make_unique<MultiAgentTrainer>(envs, setup.groups, setup.run, setup.self_play);
  if (setup.clip_actions && envs.training) {
    envs.training = std::make_shared<TransformedEnv>(
        std::move(envs.training), TransformedEnv::Transforms{std::make_shared<ClipAction>()});
  }
  if (const auto* loop = std::get_if<OnPolicyOptions>(&setup.loop))
    return std::make_unique<OnPolicyTrainer>(std::move(envs), std::move(setup.agent), *loop,
                                             std::move(setup.run));
  auto trainer = std::make_unique<OffPolicyTrainer>(std::move(envs), std::move(setup.agent),
                                                    std::get<OffPolicyOptions>(setup.loop),
                                                    std::move(setup.run));
  if (!setup.replay_from.empty()) trainer->load_replay(detail::replay_file(setup.replay_from));
  return trainer;
}

std::unique_ptr<EmbeddedAgent> make_embedded_agent(EnvSpec spec, AgentSetup setup,
                                                   const EmbeddedOptions& options) {
  TORCH_CHECK_VALUE(setup.replay_from.empty(),
                    "An EmbeddedAgent cannot start from saved steps. Remove replay.from.");
  if (!setup.groups.empty()) {
    TORCH_CHECK_VALUE(spec.agents, "This setup is for several agents. Give their joint spec.");
    return std::make_unique<EmbeddedAgent>(*spec.agents, setup.groups, std::move(setup.run),
                                           options, setup.self_play);
  }
  return std::visit(
      [&](const auto& loop) {
        return std::make_unique<EmbeddedAgent>(std::move(spec), std::move(setup.agent), loop,
                                               std::move(setup.run), options);
      },
      setup.loop);
}

}  // namespace wick
