// `wick match`
#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/progress.h>
#include <wick/cli/detail/saved_policy.h>
#include <wick/config/detail/opponents.h>
#include <wick/config/detail/spelling.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/policy_file.h>
#include <wick/report/detail/printable.h>

#include <nlohmann/json.hpp>

#include <iostream>

namespace wick::detail {
namespace {

using MatchJson = nlohmann::ordered_json;

/// The first player's.
struct GameCounts {
  int64_t wins = 0, draws = 0, losses = 0;

  std::string text() const { return c10::str(wins, " won, ", draws, " drawn, ", losses, " lost"); }
  MatchJson json() const { return {{"wins", wins}, {"draws", draws}, {"losses", losses}}; }
};

struct PairResult {
  size_t first, second;
  GameCounts total;
  std::vector<GameCounts> seats;
  Tally tally;
  double return_mean = 0;
  bool repeats = true;  // Each seat played one game over and over.

  /// Repeats of one game tell no more than it does.
  Tally evidence() const {
    const double games = repeats ? static_cast<double>(seats.size()) : tally.games;
    return {tally.points * games / tally.games, games};
  }
};

PairResult play_pair(const Evaluation& evaluation, const std::vector<Opponent>& players,
                     size_t first, size_t second, int64_t games) {
  PairResult result{first, second};
  const int64_t sides = std::ssize(evaluation.envs->spec().agents->sides());
  const auto opponents = std::make_shared<const Opponents>(Opponents{{players[second]}});
  for (int64_t side = 0; side < sides; ++side) {
    EvaluateOptions options = evaluation.options;
    options.episodes = games / sides + (side < games % sides ? 1 : 0);
    options.explore = players[first].explores;
    options.seed = derive_seed(options.seed, c10::str("match ", first, " ", second), side);
    const auto arena =
        std::make_shared<Arena>(evaluation.envs, ArenaOptions{options.seed, side, opponents});
    EpisodeStats score = evaluate(arena, players[first].policy, options);
    // A game that was cut short is a draw.
    const auto count = [&](const char* name) {
      return std::llround(score.logged[name] * static_cast<double>(score.episodes - score.cut));
    };
    const GameCounts seat{count("win"), score.episodes - count("win") - count("loss"),
                          count("loss")};
    result.seats.push_back(seat);
    const auto ended = static_cast<double>(score.episodes - score.cut);
    const double share =
        sides > 2 ? score.logged["score"] : score.logged["win"] + score.logged["draw"] / 2;
    result.tally.points += share * ended + static_cast<double>(score.cut) / 2;
    result.tally.games += static_cast<double>(score.episodes);
    result.return_mean +=
        score.return_mean * static_cast<double>(score.episodes) / static_cast<double>(games);
    result.total = {result.total.wins + seat.wins, result.total.draws + seat.draws,
                    result.total.losses + seat.losses};
    result.repeats = result.repeats && arena->distinct_games() == 1 && options.episodes > 1;
  }
  return result;
}

void print_match_json(const std::vector<std::string>& names, const std::vector<PairResult>& results,
                      const std::vector<double>& ratings) {
  MatchJson all = MatchJson::array();
  for (const PairResult& result : results) {
    MatchJson pair = {{"players", MatchJson::array({names[result.first], names[result.second]})}};
    pair.update(result.total.json());
    for (const GameCounts& seat : result.seats) pair["seats"].push_back(seat.json());
    const Tally tally = result.evidence();
    pair.update({{"score", tally.points / tally.games},
                 {"score_low", tally.interval().first},
                 {"score_high", tally.interval().second},
                 {"return_mean", result.return_mean},
                 {"repeats", result.repeats},
                 {"ratings", {ratings[result.first], ratings[result.second]}}});
    all.push_back(pair);
  }
  std::cout << all.dump(2, ' ', false, MatchJson::error_handler_t::replace) << '\n';
}

void print_match(const std::vector<std::string>& names, const std::vector<PairResult>& results,
                 const std::vector<double>& ratings) {
  const auto name = [&](size_t player) { return escape_unprintable(names[player]); };
  const auto percent = [](double share) { return with_decimals(100 * share, 1) + "%"; };
  for (const PairResult& result : results) {
    const Tally tally = result.evidence();
    std::cout << name(result.first) << " against " << name(result.second) << ": "
              << result.total.text() << "\n  score " << percent(tally.points / tally.games)
              << ", 95% interval " << percent(tally.interval().first) << " to "
              << percent(tally.interval().second) << "; mean return "
              << with_decimals(result.return_mean, 3) << '\n';
    for (size_t seat = 0; seat < result.seats.size(); ++seat)
      std::cout << "  from seat " << seat + 1 << ": " << result.seats[seat].text() << '\n';
    if (result.repeats)
      std::cout << "  Each seat played the same game every time, which counts as one. Give "
                   "--explore to vary them.\n";
  }
  std::multimap<double, size_t, std::greater<>> ranked;
  for (size_t player = 0; player < names.size(); ++player) ranked.emplace(ratings[player], player);
  std::cout << "Elo ratings, with a mean of 0:\n";
  for (const auto& [rating, player] : ranked)
    std::cout << std::setw(7) << std::llround(rating) << "  " << name(player) << '\n';
}

/// A registered opponent goes before a folder of the same name.
bool is_saved_player(const Registry& registry, const std::string& name) {
  return std::filesystem::exists(name) && !find_opponent(registry, name);
}

Opponent load_player(const Arguments& arguments, const std::string& name, const EnvSpec& spec) {
  if (!is_saved_player(arguments.registry, name))
    return load_opponent(arguments.registry, name, spec);
  const std::filesystem::path file = policy_file_of(name, arguments.best);
  annotate_errors("The player", name, [&] { check_same_agents(load_policy_spec(file), spec); });
  return {.policy = load_run_policy(arguments, name), .explores = arguments.explore};
}

int64_t checked_games(const std::string& text, size_t sides) {
  const double games = parse_number(text).value_or(0);
  if (games < static_cast<double>(sides) || games > 1e15 || games != std::floor(games))
    throw InputError(c10::str("--games needs a whole number, at least one for each of the ", sides,
                              " seats, found \"", text, "\"."));
  return static_cast<int64_t>(games);
}

void play_match(const Arguments& given) {
  Arguments host = given;  // For the first run, whose environment they play in.
  std::vector<std::string> names;
  for (const std::string& word : given.players) {
    const bool is_change = word.find('=') != std::string::npos && !std::filesystem::exists(word);
    is_change ? host.overrides.push_back(word) : names.push_back(expand_home(word));
    if (is_change && (word.starts_with("eval.episodes=") || word.starts_with("eval.opponent=")))
      throw InputError(word + " has no effect on a match. Give --games, and name the players.");
  }
  TORCH_CHECK_VALUE(names.size() > 1,
                    "A match needs at least two players: runs, or opponents such as random.");
  const auto first_run = std::ranges::find_if(names, [&](const std::string& name) {
    return is_saved_player(given.registry, name) && std::filesystem::is_directory(name);
  });
  TORCH_CHECK_VALUE(
      first_run != names.end(), "None of ", c10::Join(", ", names),
      " is the folder of a run. A match needs one, whose config says what the game is.");
  host.explore = false;
  const Playback playback(host, *first_run, false, {"eval.opponent=null", "eval.episodes=100"});
  const EnvSpec& spec = playback.evaluation().envs->spec();
  TORCH_CHECK_VALUE(spec.agents && spec.agents->count() > 1, *first_run,
                    " is a run of one agent, and a match needs several. Score it with eval.");
  const int64_t games = checked_games(given.games, spec.agents->sides().size());

  std::vector<Opponent> players;
  for (const std::string& name : names) players.push_back(load_player(given, name, spec));
  const FastPathScope gears(playback.evaluation().fast_path);
  std::vector<PairResult> results;
  std::vector<Pairing> pairings;
  for (size_t first = 0; first < names.size(); ++first) {
    for (size_t second = first + 1; second < names.size(); ++second) {
      results.push_back(play_pair(playback.evaluation(), players, first, second, games));
      pairings.push_back({first, second, results.back().evidence()});
    }
  }
  (given.json ? print_match_json : print_match)(names, results,
                                                fit_ratings(names.size(), pairings));
}

}  // namespace

void match_command(const Arguments& arguments) {
  as_input([&] { play_match(arguments); });
}

}  // namespace wick::detail
