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
        Field("kwargs", kwargs, "The arguments of gymnasium.make.").text_as(kJson),
        Field("import", module, "What registers the id: a module's name, or a .py file.")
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

EnvBatchFactory read_gym(const Config& env) {
  GymOptions gym{.id = env.read_after("name", "gym:")};
  if (gym.id.empty()) env.fail("name", "expected an id after the colon, as in gym:LunarLander-v3.");
  GymKeys keys;
  read_some(env, keys, {"kwargs", "import", "python", "processes"});
  gym.kwargs = keys.kwargs;
  gym.module = keys.module;
  gym.python = keys.python;
  gym.processes = keys.processes.value_or(0);
  gym.atari = read_atari(env);
  gym.exact_spaces = env.edition() > 1;
  return [gym](const EnvBatchOptions& batch) -> std::shared_ptr<BatchedEnv> {
    return std::make_shared<GymEnvs>(gym, batch);
  };
}

}  // namespace

void add_gym_envs(Registry& registry) {
  GymKeys keys;
  AtariOptions atari;
  registry.add_env("gym:", "any Gymnasium environment, such as gym:LunarLander-v3", read_gym,
                   describe_fields(keys.fields() + Fields{{"atari", atari.fields()}}));
}

}  // namespace wick::detail
