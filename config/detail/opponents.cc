#include <wick/config/detail/opponents.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/spelling.h>
#include <wick/config/detail/warm_start.h>
#include <wick/envs/board_games.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/exploration.h>
#include <wick/modules/policy_file.h>
#include <wick/modules/scripted_policy.h>

namespace wick::detail {
namespace {

void add_board_player(Registry& registry, const char* name, const char* summary,
                      const Script& script, const std::vector<Board>& boards) {
  const auto build = [=](const EnvSpec& agent) {
    const Spec* seen = agent.observation.find("observation");
    const auto fits = [&](const Board& board) {
      return seen && seen->shape().equals({board.rows, board.columns, 2}) &&
             seen->dtype() == torch::kFloat && agent.action == Spec::categorical(board.moves());
    };
    TORCH_CHECK_VALUE(
        std::ranges::any_of(boards, fits), "the opponent ", name, " (", summary,
        ") cannot play this game. Register a script of your own with Registry::add_opponent.");
    return std::make_shared<ScriptedPolicy>(agent.action, script);
  };
  registry.add_opponent({name, summary, build});
}

std::vector<std::string> opponent_names(const Registry& registry) {
  std::vector<std::string> names;
  for (const Registry::OpponentEntry& entry : registry.opponents()) names.push_back(entry.name);
  return names;
}

std::filesystem::path opponent_file(const Registry& registry, const std::filesystem::path& source) {
  if (exists(source)) return policy_file_in(source);
  const std::vector<std::string> names = opponent_names(registry);
  const std::optional<std::string> guess = nearest_name(source.string(), names, true);
  TORCH_CHECK_VALUE(false, "\"", source.string(), "\" is neither a run nor an opponent. ",
                    guess ? "Did you mean \"" + *guess + "\"? " : "", "The opponents are ",
                    c10::Join(", ", names), ".");
}

/// What the log calls it. Runs are often all named alike, apart from the folders that they are in.
std::string log_name(const std::string& source, const SelfPlayOptions& earlier) {
  const std::filesystem::path path = (std::filesystem::path(source) / "").parent_path();
  std::string name = path.filename().string();
  const auto is_taken = [&](const auto& opponent) { return opponent.first == name; };
  for (int n = 2; std::ranges::any_of(earlier.opponents, is_taken); ++n)
    name = c10::str(path.filename().string(), "_", n);
  return name;
}

}  // namespace

void add_built_in_opponents(Registry& registry) {
  registry.add_opponent({"random", "any legal action", [](const EnvSpec& agent) {
                           return std::make_shared<RandomPolicy>(agent.action);
                         }});
  add_board_player(registry, "perfect", "for tic-tac-toe: any of the best moves",
                   perfect_tic_tac_toe, {kTicTacToeBoard});
  add_board_player(registry, "win_or_block",
                   "for tic-tac-toe and Connect Four: takes wins, blocks losses", win_or_block,
                   {kTicTacToeBoard, kConnectFourBoard});
}

const Registry::OpponentEntry* find_opponent(const Registry& registry, const std::string& name) {
  for (const Registry::OpponentEntry& entry : registry.opponents()) {
    if (lower_case(entry.name) == lower_case(name)) return &entry;
  }
  return nullptr;
}

Opponent load_opponent(const Registry& registry, const std::string& name, const EnvSpec& spec) {
  TORCH_CHECK_VALUE(spec.agents && spec.agents->count() > 1,
                    "an opponent needs an environment of several agents, such as TicTacToe-v0.");
  if (const auto* entry = find_opponent(registry, name))
    return {lineup_of(*spec.agents, entry->build)};
  const std::filesystem::path path = opponent_file(registry, name);
  check_same_agents(load_policy_spec(path), spec);
  return {.policy = Policy::load(path, default_device()), .explores = false};
}

std::optional<SelfPlayOptions> read_self_play(const Config& root, const Registry& registry,
                                              const EnvSpec& spec, int64_t total_frames) {
  if (root.has_value("self_play") && !root.has_mapping("self_play")) {
    bool is_on = false;
    root.read("self_play", is_on);
    if (is_on)
      root.fail("self_play", "write {} for self-play with its defaults, or false for none.");
    return std::nullopt;
  }
  const Config section = root.section("self_play");
  if (!root.has_mapping("self_play")) return std::nullopt;
  if (spec.agents->count() < 2)
    root.fail("self_play", "needs at least two agents, and this environment has one.");

  SelfPlayOptions options{.every_frames = std::max<int64_t>(total_frames / 50, 1)};
  section.read(options.fields());
  std::vector<std::string> sources;
  section.read_paths_or_names("opponents", sources, opponent_names(registry));
  if (options.mirror == 1) section.note("mirror", "is 1, so no game has an opponent from the pool");
  for (const std::string& source : sources) {
    const Opponent opponent = report_errors_at(
        section, "opponents", [&] { return load_opponent(registry, source, spec); });
    options.opponents.emplace_back(log_name(source, options), opponent.policy);
  }
  return options;
}

std::string read_eval_opponent(const Config& root, const Registry& registry, bool has_self_play) {
  const Config eval = root.section("eval");
  std::string name = has_self_play && !eval.has("opponent") ? "random" : "";
  const auto is_named = [&](const std::string& each) { return eval.has_text("opponent", each); };
  eval.read_path("opponent", name,
                 /*or_name=*/std::ranges::any_of(opponent_names(registry), is_named));
  return name;
}

std::shared_ptr<const Opponents> load_eval_opponent(const Config& root, const Registry& registry,
                                                    const std::string& name, const EnvSpec& spec) {
  if (name.empty()) return nullptr;
  return std::make_shared<const Opponents>(Opponents{{report_errors_at(
      root.section("eval"), "opponent", [&] { return load_opponent(registry, name, spec); })}});
}

std::shared_ptr<BatchedEnv> evaluation_arena(std::shared_ptr<BatchedEnv> envs,
                                             std::shared_ptr<const Opponents> opponents,
                                             uint64_t seed) {
  const auto& agents = envs->spec().agents;
  const bool has_groups =
      agents && agents->groups.size() > 1 && dynamic_cast<HostEnvs*>(envs.get());
  if (!opponents && !has_groups) return envs;
  return std::make_shared<Arena>(std::move(envs),
                                 ArenaOptions{.seed = seed, .opponents = std::move(opponents)});
}

}  // namespace wick::detail
