#include <tests/support/played_env.h>
#include <tests/support/testing.h>
#include <wick/envs/board_games.h>
#include <wick/envs/check_env.h>
#include <wick/envs/team_tasks.h>

namespace wick {
namespace {

using test::close;
using test::throws;

TensorDict step_with(BatchedEnv& envs, const std::vector<float>& actions) {
  return envs.step(torch::tensor(actions).unsqueeze(0));
}

void check_played(const MultiAgentSpec& spec, const test::PlayedEnv::Play& play) {
  check_env([&] { return JointEnv::of(std::make_unique<test::PlayedEnv>(spec, play)); });
}

TEST(MultiAgentEnv, BuiltInTasksPassTheChecker) {
  EXPECT_NO_THROW(check_env<TwoStepGame>({.steps = 100}));
  EXPECT_NO_THROW(check_env<Spread>({.steps = 100}));
  EXPECT_NO_THROW(check_env<TicTacToe>({.steps = 100}));
  EXPECT_NO_THROW(check_env<ConnectFour>({.steps = 100}));
}

TEST(MultiAgentEnv, GroupsGetTheirOwnActionsWithinBounds) {
  const Spec mixed =
      Spec::composite({{"gear", Spec::categorical(3, 1)}, {"pedal", Spec::bounded({1}, 0, 1)}});
  const MultiAgentSpec spec{{{"walkers", 2, Spec::categorical(2, 5), Spec::one_hot(2)},
                             {"cars", 1, Spec::unbounded({2}), mixed}}};
  std::vector<double> got;
  const auto envs = test::played(spec, [&](int64_t, const MultiAgentInput* in,
                                           MultiAgentOutput& out) {
    out[1].observation<int64_t>()[0] = 6;
    out[2].observe({1, 2});
    if (!in) return;
    EXPECT_FALSE(in->acts(0));
    got = {static_cast<double>(in->action(1).index()),
           static_cast<double>(in->action(2)["gear"].index()), in->action(2)["pedal"].values()[0]};
  });
  const TensorDict first = envs->reset_all();
  EXPECT_TRUE(close(first.at("walkers.observation"), {5, 6}));  // A blank one is still possible.
  EXPECT_TRUE(close(first.at("walkers.acts"), {0, 1}));
  step_with(*envs, {0, 0, 0, 1, 3, 7});
  EXPECT_EQ(got, (std::vector<double>{1, 3, 1}));
  EXPECT_EQ(find_envs<test::PlayedEnv>(*envs).size(), 1);
}

TEST(MultiAgentEnv, TeamRewardCountsOnceAlsoAfterAnAgentLeaves) {
  const auto envs = test::played(test::players(3), [](int64_t time, auto*, MultiAgentOutput& out) {
    for (int64_t agent = time; agent < 3; ++agent) out[agent].observe({0});
    if (time == 1) out.reward_all(2);
    if (time == 2) out[1].reward = out[2].reward = 4;
    out[0].terminated = time == 1;
  });
  envs->reset_all();
  EXPECT_TRUE(close(step_with(*envs, {0, 0, 0}).at("reward"), {2}));
  EXPECT_TRUE(close(step_with(*envs, {0, 0, 0}).at("reward"), {4}));
}

TEST(MultiAgentEnv, AWrongShapeOrAnIllegalMoveNamesTheAgent) {
  const auto too_long = test::played(
      test::players(2), [](auto, auto*, MultiAgentOutput& out) { out[1].observe({1, 2}); });
  EXPECT_TRUE(throws([&] { too_long->reset_all(); }, {"Agent players_1", "2 numbers", "has 1"}));
  const auto as_vector = test::played(test::players(2), [](auto, auto*, MultiAgentOutput& out) {
    out[1].observe(std::vector<float>(3));
  });
  EXPECT_TRUE(throws([&] { as_vector->reset_all(); }, {"Agent players_1", "3 numbers"}));

  const auto game = make_envs<TicTacToe>();
  game->reset_all();
  step_with(*game, {4, 0});
  EXPECT_TRUE(
      throws([&] { step_with(*game, {0, 4}); }, {"Agent players_1", "action 4", "action_mask"}));
  EXPECT_TRUE(
      throws([&] { step_with(*game, {0, 9}); }, {"Agent players_1", "action 9", "outside"}));

  const auto idle =
      test::played(test::players(2), [](auto, const MultiAgentInput* in, MultiAgentOutput& out) {
        out[0].observe({0});
        if (in) in->action(1);
      });
  idle->reset_all();
  EXPECT_TRUE(throws([&] { step_with(*idle, {0, 0}); }, {"Agent players_1", "does not act"}));
}

TEST(MultiAgentEnv, CheckerNamesTheAgentAndTheFault) {
  MultiAgentSpec spec = test::players(2, 5);
  spec.groups[0].observation = Spec::bounded({2}, 0, 1);
  spec.groups[0].names = {"left", "right"};
  const auto fails = [&](const std::function<void(AgentOutput&)>& right,
                         std::initializer_list<std::string_view> parts) {
    return throws(
        [&] {
          check_played(spec, [&](auto, auto*, MultiAgentOutput& out) {
            out[0].observe({0, 1});
            right(out[1]);
          });
        },
        parts);
  };
  EXPECT_TRUE(
      fails([](AgentOutput& own) { own.observe({0, 2}); }, {"agent right", "outside its spec"}));
  EXPECT_TRUE(fails([](AgentOutput& own) { own.observation()[0] = 0; },
                    {"agent right", "not written in full"}));
  EXPECT_TRUE(fails([](AgentOutput& own) { own.reward = NAN; }, {"agent right", "reward"}));
  spec.state = Spec::unbounded({1});
  EXPECT_TRUE(fails([](AgentOutput&) {}, {"out.state()"}));
  spec.groups[0].observation.set("action_mask", Spec::unbounded({2}, torch::kBool));
  spec.state.reset();
  EXPECT_TRUE(fails([](AgentOutput&) {}, {"Agent left", "no legal action"}));
  EXPECT_TRUE(throws([] { check_played(test::players(2), [](auto, auto*, auto&) {}); },
                     {"no agent has acted", "out.terminated"}));
}

TEST(MultiAgentSpec, RefusesWhatBatchesCannotHold) {
  const auto joint_with = [](const std::function<void(MultiAgentSpec&)>& change) {
    return [change] {
      MultiAgentSpec spec = test::players(2);
      change(spec);
      spec.joint();
    };
  };
  EXPECT_TRUE(throws(joint_with([](auto& spec) { spec.groups[0].name = "next"; }), {"\"next\""}));
  EXPECT_TRUE(throws(joint_with([](auto& spec) { spec.groups.push_back(spec.groups[0]); }),
                     {"Two groups"}));
  EXPECT_TRUE(throws(joint_with([](auto& spec) { spec.teams = {0}; }), {"one for each agent"}));
  EXPECT_TRUE(throws(
      joint_with([](auto& spec) { spec.groups[0].observation.set("state", Spec::unbounded({1})); }),
      {"\"state\"", "Rename"}));
}

TEST(MultiAgentSpec, SidesAreTeamsOrElseAgents) {
  using Sides = std::vector<MultiAgentSpec::Agents>;
  MultiAgentSpec spec = test::players(3);
  EXPECT_EQ(spec.sides(), (Sides{{0}, {1}, {2}}));
  spec.groups.push_back({"prey", 1, Spec::unbounded({1}), Spec::categorical(2)});
  EXPECT_EQ(spec.sides(), (Sides{{0, 1, 2}, {3}}));
  spec.teams = {7, 2, 7, 2};
  EXPECT_EQ(spec.sides(), (Sides{{0, 2}, {1, 3}}));
}

TEST(TeamTasks, TwoStepGamePaysAsInThePaper) {
  const auto envs = make_envs<TwoStepGame>();
  const auto payoff = [&](float game, float first, float second) {
    envs->reset_all();
    EXPECT_TRUE(close(step_with(*envs, {game, 1 - game}).at("reward"), {0}));
    return step_with(*envs, {first, second}).at("reward").item<float>();
  };
  EXPECT_EQ(payoff(0, 0, 1), 7);
  EXPECT_EQ(payoff(1, 0, 0), 0);
  EXPECT_EQ(payoff(1, 1, 0), 1);
  EXPECT_EQ(payoff(1, 1, 1), 8);
}

TEST(TeamTasks, SpreadCostsDistancesAndOverlaps) {
  const auto envs = make_envs<Spread>({}, SpreadOptions{.agents = 2});
  envs->reset_all();
  load_state_dict(*find_envs<Spread>(*envs)[0],
                  {{"position", torch::tensor({0.0F, 0.0F, 0.3F, 0.0F})},
                   {"velocity", torch::zeros({4})},
                   {"landmark", torch::tensor({0.05F, 1.0F, 0.3F, -2.0F})}});
  // The first gains a speed of 5 × 0.1, moves by 0.05, and is then within 0.3 of the second.
  const TensorDict next = step_with(*envs, {2, 0});
  EXPECT_TRUE(close(next.at("reward"), {-(1 + 2 + 1)}));
  EXPECT_TRUE(
      close(next.at("agents.observation")[0][0], {0.5, 0, 0.05, 0, 0, 1, 0.25, -2, 0.25, 0}));
}

/// The first player's reward for the last of these moves, which must end the game.
template <class Game>
float result_of(const std::vector<float>& moves) {
  const auto envs = make_envs<Game>();
  TensorDict next = envs->reset_all();
  for (const float move : moves) next = step_with(*envs, {move, move});
  EXPECT_TRUE(next.at("terminated").item<bool>());
  EXPECT_EQ(next.at("players.reward").sum().item<float>(), 0);
  return next.at("reward").item<float>();
}

TEST(BoardGames, EndWithALineOrAFullBoard) {
  EXPECT_EQ(result_of<TicTacToe>({0, 3, 1, 4, 2}), 1);
  EXPECT_EQ(result_of<TicTacToe>({0, 2, 1, 4, 8, 6}), -1);
  EXPECT_EQ(result_of<TicTacToe>({4, 0, 2, 6, 3, 5, 1, 7, 8}), 0);
  EXPECT_EQ(result_of<ConnectFour>({0, 1, 0, 1, 0, 1, 0}), 1);
  EXPECT_EQ(result_of<ConnectFour>({0, 3, 0, 4, 0, 6, 1, 5}), -1);
  EXPECT_EQ(result_of<ConnectFour>({0, 1, 1, 2, 2, 3, 2, 3, 3, 6, 3}), 1);
  EXPECT_EQ(result_of<ConnectFour>({6, 5, 5, 4, 4, 3, 4, 3, 3, 0, 3}), 1);
}

template <class Game>
std::set<int64_t> replies_to(const Script& script, const std::vector<float>& moves) {
  const auto envs = make_envs<Game>();
  TensorDict next = envs->reset_all();
  for (const float move : moves) next = step_with(*envs, {move, move});
  const TensorDict rows = next.nested("players").with_batch_size({1, 2}).flatten();
  Rng rng;
  std::set<int64_t> replies;
  for (int i = 0; i < 300; ++i)
    replies.insert(std::get<int64_t>(script({rows, std::ssize(moves) % 2, rng})));
  return replies;
}

TEST(BoardGames, ScriptsPickAmongTheBestMoves) {
  using Moves = std::set<int64_t>;
  EXPECT_EQ(replies_to<TicTacToe>(perfect_tic_tac_toe, {}).size(), 9);
  EXPECT_EQ(replies_to<TicTacToe>(perfect_tic_tac_toe, {0}), Moves{4});
  EXPECT_EQ(replies_to<TicTacToe>(perfect_tic_tac_toe, {4}), (Moves{0, 2, 6, 8}));
  EXPECT_EQ(replies_to<TicTacToe>(perfect_tic_tac_toe, {0, 4, 8}), (Moves{1, 3, 5, 7}));
  EXPECT_EQ(replies_to<ConnectFour>(win_or_block, {0, 1}).size(), 7);
  EXPECT_EQ(replies_to<ConnectFour>(win_or_block, {0, 1, 0, 1, 0}), Moves{0});
  EXPECT_EQ(replies_to<ConnectFour>(win_or_block, {0, 1, 0, 1, 0, 1, 6}), Moves{1});
}

}  // namespace
}  // namespace wick
