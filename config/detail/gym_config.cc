#include <wick/config/detail/built_in.h>
#include <wick/envs/gymnasium.h>

namespace wick::detail {
namespace {

std::optional<AtariOptions> read_atari(const Config& env) {
  AtariOptions options;
  if (!env.has_mapping("atari")) {
    bool wanted = false;
    env.read("atari", wanted);
    return wanted ? std::optional(options) : std::nullopt;
  }
  const Config atari = env.section("atari");
  if (atari.has("terminal_on_life_loss")) {
    bool one_life = false;
    atari.read("terminal_on_life_loss", one_life);
    if (one_life)
      atari.fail("terminal_on_life_loss", "returns would then be those of one life. Remove it.");
  }
  atari.read("noop_max", options.noop_max, kNotNegative);
  atari.read("frame_skip", options.frame_skip);
  atari.read("screen_size", options.screen_size, {.low = 1, .high = 4096});
  atari.read("grayscale_obs", options.grayscale_obs);
  atari.read("grayscale_newaxis", options.grayscale_newaxis);
  atari.read("scale_obs", options.scale_obs);
  return options;
}

EnvBatchFactory read_gym(const Config& env) {
  GymOptions gym{.id = env.read_after("name", "gym:")};
  if (gym.id.empty()) env.fail("name", "expected an id after the colon, as in gym:LunarLander-v3.");
  gym.kwargs = env.read_json("kwargs");
  env.read_path("import", gym.module, true);
  env.read_path("python", gym.python, true);
  std::optional<int64_t> processes;
  env.read("processes", processes);
  gym.processes = processes.value_or(0);
  gym.atari = read_atari(env);
  gym.exact_spaces = env.edition() > 1;
  return [gym](const EnvBatchOptions& batch) -> std::shared_ptr<BatchedEnv> {
    return std::make_shared<GymEnvs>(gym, batch);
  };
}

}  // namespace

void add_gym_envs(Registry& registry) {
  registry.add_env("gym:", "any Gymnasium environment, such as gym:LunarLander-v3", read_gym);
}

}  // namespace wick::detail
