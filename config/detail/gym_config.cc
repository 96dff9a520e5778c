#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>
#include <wick/envs/gymnasium.h>

namespace wick::detail {
namespace {

struct GymKeys {
  std::string kwargs = "{}", module, python;
  std::optional<int64_t> processes;
  bool atari = false;

  Fields fields() {
    using enum Field::Text;
    return {
        Field("kwargs", kwargs, "The arguments that it is made with.").text_as(kJson),
        Field("import", module, "What registers or defines it: a module's name, or a .py file.")
            .text_as(kPathOrName),
        Field("python", python, "Python 3.10 or later, with Gymnasium.")
            .text_as(kPathOrName)
            .by_default("$WICK_GYM_PYTHON, or python3"),
        Field("processes", processes, kPositive, "How many share the environments.")
            .by_default("one for each core"),
        {"atari", atari, "Use Atari's preprocessing. A mapping of the keys below does so too."}};
  }
};

std::optional<AtariOptions> read_atari(const Config& env) {
  AtariOptions options;
  if (!env.has_mapping("atari")) {
    GymKeys keys;
    read_some(env, keys, {"atari"});
    return keys.atari ? std::optional(options) : std::nullopt;
  }
  const Config atari = env.section("atari");
  if (atari.has("terminal_on_life_loss")) {
    bool one_life = false;
    atari.read("terminal_on_life_loss", one_life);
    if (one_life)
      atari.fail("terminal_on_life_loss", "returns would then be those of one life. Remove it.");
  }
  atari.read(options.fields());
  return options;
}

/// What Gymnasium and PettingZoo share.
GymOptions read_python_env(const Config& env, const std::string& prefix, const char* example) {
  GymOptions gym{.id = env.read_after("name", prefix)};
  if (gym.id.empty())
    env.fail("name", "expected an id after the colon, as in " + prefix + example + ".");
  GymKeys keys;
  read_some(env, keys, {"kwargs", "import", "python", "processes"});
  gym.kwargs = keys.kwargs;
  gym.module = keys.module;
  gym.python = keys.python;
  gym.processes = keys.processes.value_or(0);
  return gym;
}

EnvBatchFactory python_envs(const GymOptions& gym) {
  return [gym](const EnvBatchOptions& batch) { return std::make_shared<GymEnvs>(gym, batch); };
}

EnvBatchFactory read_gym(const Config& env) {
  GymOptions gym = read_python_env(env, "gym:", "LunarLander-v3");
  gym.atari = read_atari(env);
  gym.exact_spaces = env.edition() > 1;
  return python_envs(gym);
}

Fields team_fields(GymOptions& gym) {
  return {Field("teams", gym.teams, kNotNegative, "The team of each of its possible_agents.")
              .by_default("each group is a team")};
}

EnvBatchFactory read_pettingzoo(const Config& env) {
  GymOptions gym = read_python_env(env, "pettingzoo:", "mpe2.simple_spread_v4");
  env.read(team_fields(gym));
  gym.pettingzoo = gym.exact_spaces = true;
  return python_envs(gym);
}

}  // namespace

void add_hosted_envs(Registry& registry, std::function<std::unique_ptr<GymChannel>()> connect) {
  const auto read = [connect = std::move(connect)](const Config& env) {
    GymOptions gym{.id = env.read_after("name", kHostedPrefix), .connect = connect};
    GymKeys keys;
    read_some(env, keys, {"kwargs"});
    gym.kwargs = keys.kwargs;
    if (env.has("teams")) env.read(team_fields(gym));
    gym.exact_spaces = env.edition() > 1;
    return python_envs(gym);
  };
  registry.add_env(kHostedPrefix, "the environment that was given as env=", read);
}

void add_gym_envs(Registry& registry) {
  GymKeys keys;
  AtariOptions atari;
  registry.add_env("gym:", "any Gymnasium environment, such as gym:LunarLander-v3", read_gym,
                   describe_fields(keys.fields() + Fields{{"atari", atari.fields()}}));
  GymOptions gym;
  registry.add_env(
      "pettingzoo:", "any PettingZoo environment, such as pettingzoo:mpe2.simple_spread_v4",
      read_pettingzoo,
      describe_fields(select_fields(keys.fields(), {"kwargs", "import", "python", "processes"}) +
                      team_fields(gym)));
}

}  // namespace wick::detail
