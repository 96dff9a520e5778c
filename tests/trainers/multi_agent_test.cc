#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/played_env.h>
#include <tests/support/testing.h>
#include <tests/support/thread_ranks.h>
#include <wick/modules/detail/members.h>
#include <wick/wick.h>

namespace wick {
namespace {

using test::close;
using test::throws;

std::shared_ptr<Lineup> always(const MultiAgentSpec& spec, int64_t action) {
  return detail::lineup_of(spec, [&](const EnvSpec& agent) {
    return std::make_shared<ScriptedPolicy>(agent.action,
                                            [action](const ScriptInput&) { return action; });
  });
}

/// Both act once, and whoever picks the higher number wins 1.
void higher_wins(int64_t /*time*/, const MultiAgentInput* in, MultiAgentOutput& out) {
  for (const int64_t agent : {0, 1}) {
    out[agent].observe({static_cast<double>(agent)});
    if (in)
      out[agent].reward =
          static_cast<double>(in->action(agent).index() - in->action(1 - agent).index());
  }
  out.terminated = in != nullptr;
}

std::unique_ptr<Trainer> trainer_of(const std::string& yaml,
                                    const std::shared_ptr<BatchedEnv>& envs,
                                    const std::filesystem::path& folder = {}) {
  AgentSetup setup =
      make_agent(parse_config(yaml, {c10::str("env.num_envs=", envs->size()), "eval.episodes=0"}),
                 envs->spec());
  setup.run.folder = folder;
  return make_trainer({envs}, std::move(setup));
}

TEST(GroupPolicy, MemoryStandsStillWhileIdleAndIsClearedOnLeaving) {
  Rng rng(1);
  const auto memory = recurrent({.in = 1, .size = 2}, rng);
  GroupPolicy group("players", 3, {categorical_actor(memory)});
  TensorDict step = test::players(3).joint().observation.zero({1});
  step.set("players.recurrent_state", torch::ones({1, 3, 2}));
  step.at("players.acts")[0][0] = true;
  step.at("players.terminated")[0][2] = true;
  const torch::Tensor after = group.act(step).at("next.players.recurrent_state")[0];
  const TensorDict alone(
      {{"observation", torch::zeros({1, 1})}, {"recurrent_state", torch::ones({1, 2})}}, {1});
  EXPECT_TRUE(close(after[0], memory->output(alone)[0]));
  EXPECT_TRUE(close(after.slice(0, 1), {1, 1, 0, 0}));
}

TEST(QMixLoss, AnAgentThatDoesNotActHasNoValue) {
  const auto layer = std::make_shared<Linear>(torch::tensor({{1.0F}, {2.0F}}), torch::zeros({2}));
  QMixLoss vdn(std::make_shared<GroupPolicy>("team", 2, GroupPolicy::Policies{q_actor(layer)}),
               std::nullopt, {.gamma = 0.5});
  const TensorDict batch({{"team.observation", torch::tensor({{{1.0F}, {10.0F}}})},
                          {"team.action", torch::tensor({{1, 0}}, torch::kLong)},
                          {"next.team.observation", torch::tensor({{{3.0F}, {100.0F}}})},
                          {"next.team.acts", torch::tensor({{{true}, {false}}})},
                          {"next.reward", torch::ones({1, 1})},
                          {"next.terminated", torch::zeros({1, 1}, torch::kBool)}},
                         {1});
  // (2 + 10) against 1 + 0.5 × 6.
  EXPECT_TRUE(close(vdn.forward(batch).at("loss"), {64}));
  EXPECT_TRUE(test::gears_agree(vdn, batch));
}

TEST(QMixLoss, SequencesRunEachAgentAlongItsOwnTime) {
  Rng rng(2);
  const auto actor = q_actor(recurrent({.in = 1, .size = 2}, rng));
  QMixLoss vdn(std::make_shared<GroupPolicy>("team", 2, GroupPolicy::Policies{actor}),
               std::nullopt);
  const torch::Tensor seen = normal(0.0, 1.0, {1, 3, 2, 1}, rng),
                      yes = torch::ones({1, 3, 1}, torch::kBool);
  const TensorDict batch({{"team.observation", seen},
                          {"team.recurrent_state", torch::zeros({1, 3, 2, 2})},
                          {"team.action", torch::zeros({1, 3, 2}, torch::kLong)},
                          {"continues", yes},
                          {"next.team.observation", seen},
                          {"next.reward", torch::zeros({1, 3, 1})},
                          {"next.terminated", yes}},
                         {1, 3});
  TensorDict agents({{"recurrent_state", torch::zeros({2, 2})}}, {2});
  std::vector<torch::Tensor> totals;
  for (int64_t time = 0; time < 3; ++time) {
    const torch::Tensor values = actor->values(agents.set("observation", seen[0][time]));
    agents.set("recurrent_state", values);
    totals.push_back(values.select(1, 0).sum());
  }
  EXPECT_TRUE(close(vdn.forward(batch).at("td_error")[0], torch::stack(totals).square()));
}

TEST(QMixLoss, AnAgentThatWaitedIsValuedWithTheMemoryThatItKept) {
  Rng rng(3);
  const auto actor = q_actor(recurrent({.in = 1, .size = 2}, rng));
  QMixLoss vdn(std::make_shared<GroupPolicy>("team", 1, GroupPolicy::Policies{actor}), std::nullopt,
               {.gamma = 1});
  const torch::Tensor seen = torch::ones({1, 1, 1}), kept = torch::full({1, 1, 2}, 0.5),
                      no = torch::zeros({1, 1}, torch::kBool);
  const TensorDict batch({{"team.observation", -seen},
                          {"team.recurrent_state", kept},
                          {"team.acts", no.unsqueeze(-1)},
                          {"team.action", no.to(torch::kLong)},
                          {"next.team.observation", seen},
                          {"next.reward", torch::zeros({1, 1})},
                          {"next.terminated", no}},
                         {1});
  const TensorDict next({{"observation", seen[0]}, {"recurrent_state", kept[0]}}, {1});
  EXPECT_TRUE(close(vdn.forward(batch).at("loss"), actor->values(next).max().square()));
}

TEST(Arena, OpponentsPlayTheOtherSideAndAreScored) {
  const MultiAgentSpec spec = test::players(2);
  const auto opponents = std::make_shared<const Opponents>(Opponents{{{always(spec, 1), 1, 7}}});
  const auto arena = std::make_shared<Arena>(test::played(spec, higher_wins),
                                             ArenaOptions{.opponents = opponents});
  const TensorDict steps = Collector(arena, always(spec, 0)).collect(2);
  EXPECT_TRUE(close(steps.at("players.acts"), {1, 0, 0, 1}));
  EXPECT_TRUE(close(steps.at("next.players.reward"), {-1, 1, 1, -1}));
  EXPECT_TRUE(close(steps.at("next.reward"), {-1, -1}));
  EXPECT_TRUE(close(steps.at("next.opponent"), {7, 7}));
  EXPECT_TRUE(close(steps.at("next.score"), {0, 0}));
  EXPECT_EQ(evaluate(arena, always(spec, 1), {.episodes = 4, .explore = true}).logged,
            (Metrics{{"win", 0}, {"draw", 1}, {"loss", 0}}));
}

TEST(Arena, AGameGoesOnWhenItsOpponentIsWithdrawn) {
  const MultiAgentSpec spec = test::players(2);
  const auto opponents = std::make_shared<const Opponents>(Opponents{{{always(spec, 1), 1, 7}}});
  const auto arena = std::make_shared<Arena>(test::played(spec, higher_wins),
                                             ArenaOptions{.opponents = opponents});
  arena->reset_all();
  arena->set_run_progress({.opponents = std::make_shared<const Opponents>()});
  EXPECT_TRUE(close(arena->step(torch::tensor({{1.0F, 0.0F}})).at("players.reward"), {1, -1}));
}

TEST(MultiAgentTrainer, WrappersThatItWouldBypassAreRefused) {
  const auto game = [] { return make_envs<TicTacToe>({}); };
  EXPECT_TRUE(test::throws([&] { FrameStack(game(), 2); }, {"several agents"}));
  EXPECT_TRUE(test::throws([&] { ClipReward(1).attach(game()->spec(), 1); }, {"several agents"}));
}

TEST(MAPPOLoss, RefusesAnAgentBeyondItsCount) {
  Rng rng(1);
  MAPPOLoss loss(categorical_actor(mlp({.in = 1, .out = 2}, rng)),
                 value_critic(mlp({.in = 1, .out = 1}, rng)), 2);
  const TensorDict steps({{"advantage", torch::zeros({2})}, {"agent", torch::tensor({1, 2})}}, {2});
  EXPECT_TRUE(test::throws([&] { loss.forward(steps); }, {"whole group"}));
}

TEST(Arena, OpponentsAreDrawnByTheirWeights) {
  const Opponents opponents{.all = {{.weight = 1}, {.weight = 3}}, .mirror = 0.2};
  Rng rng(test::seed(1));
  std::map<int64_t, double> shares;
  for (int i = 0; i < 20'000; ++i) shares[opponents.draw(rng)] += 1.0 / 20'000;
  EXPECT_NEAR(shares[-1], 0.2, 0.02);
  EXPECT_NEAR(shares[0], 0.2, 0.02);
  EXPECT_NEAR(shares[1], 0.6, 0.02);
}

TEST(Ratings, FollowElosScaleAndWilsonsInterval) {
  // With the extra draw, 9.5 of 10 is ten to one.
  EXPECT_NEAR((detail::Tally{9.5, 10}.lead()), 400, 1e-9);
  EXPECT_NEAR(detail::rating_from({{100, {9.5, 10}}, {900, {0.5, 10}}}), 500, 1e-3);
  const std::vector<double> ratings =
      detail::fit_ratings(3, {{0, 1, {9.5, 10}}, {1, 2, {9.5, 10}}});
  EXPECT_TRUE(close(torch::tensor(ratings), {400, 0, -400}, 1e-2));
  // Newcombe 1998, table I: 81 of 263.
  const auto [low, high] = detail::Tally{81, 263}.interval();
  EXPECT_NEAR(low, 0.2553, 1e-4);
  EXPECT_NEAR(high, 0.3662, 1e-4);
}

/// How often the last batch met each opponent, by its id. Ids 0 and 1 always play that number.
std::map<int64_t, int64_t> opponents_met(SelfPlayOptions::Draw draw) {
  const auto envs = test::played(test::players(2), higher_wins, {.num_envs = 64});
  AgentSetup setup = make_agent(
      parse_config(
          "{total_frames: 4096, loss: {name: a2c}, trainer: {steps: 16}, optimizer: {lr: 0},"
          " eval: {episodes: 0}, self_play: {every_frames: 1024, pool: 3, mirror: 0}}"),
      envs->spec());
  setup.self_play.value().draw = draw;
  for (const int64_t number : {0, 1})
    setup.self_play.value().opponents.emplace_back(std::to_string(number),
                                                   always(test::players(2), number));
  const auto trainer = make_trainer({envs}, std::move(setup));
  Metrics last;
  trainer->on_log = [&](const Metrics& row) { last = row; };
  trainer->train();
  EXPECT_NEAR(last.at("self_play/score/0"), 0.75, 0.15);
  EXPECT_NEAR(last.at("self_play/score/1"), 0.25, 0.15);
  EXPECT_GT(last.at("self_play/rating/1"), last.at("self_play/rating/0"));
  EXPECT_EQ(last.at("self_play/versions"), 3);

  std::map<int64_t, int64_t> met;
  for (int i = 0; i < 100; ++i) {
    const torch::Tensor ids = trainer->envs().reset_all().at("opponent");
    for (int64_t env = 0; env < ids.numel(); ++env) ++met[ids[env].item<int64_t>()];
  }
  return met;
}

TEST(SelfPlay, DrawsTheHardOrTheRecentFromTheLatestVersions) {
  std::map<int64_t, int64_t> hard = opponents_met(SelfPlayOptions::Draw::kHard);
  EXPECT_GT(hard[1], 3 * hard[0]);
  std::map<int64_t, int64_t> recent = opponents_met(SelfPlayOptions::Draw::kRecent);
  EXPECT_EQ(recent[2], 0);  // The first of four versions has gone.
  EXPECT_NEAR(static_cast<double>(recent[3]) / static_cast<double>(recent[5]), 0.49, 0.1);
}

/// A "lock" sees a digit that it must repeat, and a "dial" must turn to the number that it sees.
MultiAgentSpec locks_and_dials() {
  return {{{"locks", 2, Spec::categorical(2), Spec::categorical(2)},
           {"dials", 1, Spec::unbounded({1}), Spec::bounded({1}, -1, 1)}}};
}

void repeat_and_turn(int64_t /*time*/, const MultiAgentInput* in, MultiAgentOutput& out) {
  for (const int64_t lock : {0, 1}) {
    out[lock].observation<int64_t>()[0] = lock;
    if (in) out[lock].reward = in->action(lock).index() == lock ? 1 : 0;
  }
  out[2].observe({0.5});
  if (in) out[2].reward = -std::abs(in->action(2).values()[0] - 0.5);
  out.terminated = in != nullptr;
}

constexpr const char* kTwoLosses = R"(
total_frames: 4096
loss: {name: ippo}
trainer: {steps: 8}
optimizer: {lr: 3e-3}
network: {hidden: [16]}
groups:
  locks: {loss: {name: dqn}, trainer: {steps: 2, warmup_frames: 64, updates_per_frame: 0.1, batch_size: 32}}
)";

TEST(MultiAgentTrainer, EachGroupLearnsByItsOwnLossOnEachDevice) {
  for (const torch::Device device : test::devices()) {
    const test::TempDir folder;
    const auto envs = test::played(locks_and_dials(), repeat_and_turn, {.num_envs = 8});
    const auto trainer = trainer_of(
        c10::str(kTwoLosses, "seed: ", test::seed(1), "\ndevice: ", device), envs, folder / "run");
    Metrics last;
    trainer->on_log = [&](const Metrics& row) { last = row; };
    trainer->train();
    EXPECT_EQ(last.at("dials/updates"), 4096 / 64 * 4);
    EXPECT_EQ(last.at("locks/updates"), (4096 - 64) / 10);
    EXPECT_EQ(last.at("updates"), last.at("dials/updates") + last.at("locks/updates"));

    const auto saved =
        std::dynamic_pointer_cast<Lineup>(Policy::load(folder / "run/policy.safetensors"));
    const TensorDict digits({{"observation", torch::arange(2)}}, {2});
    EXPECT_TRUE(close(saved->policy("locks")->act(digits).at("action"), {0, 1}));
    const TensorDict number({{"observation", torch::full({1, 1}, 0.5)}}, {1});
    EXPECT_TRUE(close(saved->policy("dials")->act(number).at("action"), {0.5}, 0.15));
  }
}

TEST(MultiAgentTrainer, RanksKeepOneSetOfWeightsAndOnePool) {
  for (const char* loss :
       {"loss: {name: mappo}, estimator: {average_gae: true}, trainer: {steps: 1, minibatch_size: "
        "2}",
        "loss: {name: ippo}, hooks: {rnd: {minibatch_size: 1}}, trainer: {steps: 8}",
        "loss: {name: qmix}, trainer: {warmup_frames: 8, batch_size: 8, updates_per_frame: 0.2}"}) {
    std::array<NamedTensors, 2> states;
    ASSERT_TRUE(test::on_ranks(2, [&](int rank) {
      const auto trainer =
          trainer_of(c10::str("{total_frames: 256, self_play: {every_frames: 64},"
                              " env: {normalize_observations: true}, ",
                              loss, "}"),
                     make_envs<TicTacToe>({.num_envs = 2, .seed = static_cast<uint64_t>(rank)}));
      EXPECT_GT(trainer->train().updates, 0);
      states.at(rank) = state_dict(*trainer);
      std::erase_if(states.at(rank), [](const auto& entry) {
        return !entry.first.starts_with("policy.") && !entry.first.starts_with("hooks.self_play.");
      });
    }));
    EXPECT_TRUE(states[0].contains("hooks.self_play.pool.3.id"));
    EXPECT_TRUE(test::all_close(states[0], states[1], 0)) << loss;
  }
}

TEST(MAPPOLoss, RanksStandardiseEachAgentTogether) {
  const torch::Tensor values = torch::tensor({1.0F, 10.0F, 3.0F, 30.0F, 2.0F, 20.0F}),
                      agents = torch::arange(6) % 2;
  std::array<torch::Tensor, 2> each;
  ASSERT_TRUE(test::on_ranks(2, [&](int rank) {
    each.at(rank) = detail::standardize_each(values.chunk(2)[rank], agents.chunk(2)[rank], 2);
  }));
  EXPECT_TRUE(close(torch::cat(each), {-1, -1, 1, 1, 0, 0}));
}

std::unique_ptr<EmbeddedAgent> embedded(const MultiAgentSpec& spec, const std::string& yaml,
                                        const EmbeddedOptions& options = {},
                                        const std::filesystem::path& folder = {}) {
  AgentSetup setup = make_agent(parse_config(yaml), spec.joint());
  setup.run.folder = folder;
  return make_embedded_agent(spec.joint(), std::move(setup), options);
}

TEST(EmbeddedGroups, LearnsForGroupsThatDiffer) {
  const auto agent =
      embedded(locks_and_dials(), c10::str(kTwoLosses, "seed: ", test::seed(1)), {.agents = 4});
  const TensorDict digits{{"observation", torch::arange(2)}},
      number{{"observation", torch::full({1, 1}, 0.5)}};
  while (!agent->summary()) {
    const torch::Tensor right = agent->act_for("locks", {0, 1}, digits) == torch::arange(2);
    agent->observe_for("locks", {0, 1},
                       {{right[0].item<double>(), true}, {right[1].item<double>(), true}});
    const auto turn = agent->act_for("dials", {0}, number).item<double>();
    agent->observe_for("dials", {0}, {{-std::abs(turn - 0.5), true}});
  }
  EXPECT_TRUE(close(agent->act_for("locks", {0, 1}, digits), {0, 1}));
  EXPECT_TRUE(close(agent->act_for("dials", {0}, number), {0.5}, 0.2));
  EXPECT_TRUE(throws([&] { agent->act({0}, number); }, {"locks, dials"}));
  EXPECT_TRUE(throws([&] { agent->draw_opponent("dials", {1}); }, {"self-play"}));
}

/// Games of `higher_wins`, in which id 1 is an opponent's if one is drawn. Returns how many were.
int64_t play_embedded(EmbeddedAgent& agent, int64_t games) {
  int64_t opposed = 0;
  for (int64_t game = 0; game < games; ++game) {
    opposed += agent.draw_opponent("players", {1}) ? 1 : 0;
    const torch::Tensor numbers = agent.act({0, 1}, torch::zeros({2, 1}));
    const auto lead = (numbers[0] - numbers[1]).item<double>();
    agent.observe({0, 1}, {{lead, true}, {-lead, true}});
  }
  return opposed;
}

constexpr const char* kEmbeddedSelfPlay =
    "{total_frames: 1e4, loss: {name: clip_ppo}, trainer: {steps: 16}, optimizer: {lr: 1e-2},"
    " self_play: {every_frames: 100, pool: 3, mirror: 0.25, opponents: [random]}}";

TEST(EmbeddedGroups, LearnsAgainstFrozenOpponentsAndResumesWithThem) {
  const test::TempDir folder;
  const auto make = [&] {
    return embedded(test::players(2), kEmbeddedSelfPlay, {.simulator_resumes = true},
                    folder / "run");
  };
  auto agent = make();
  Metrics last;
  agent->trainer().on_log = [&](const Metrics& row) { last = row; };
  const int64_t opposed = play_embedded(*agent, 600);
  EXPECT_NEAR(opposed, 450, 60);
  EXPECT_NEAR(agent->trainer().frames(), 1200 - opposed, 33);  // Their steps are not learnt from.
  agent->save();
  EXPECT_GT(last.at("self_play/score/random"), 0.55);

  play_embedded(*agent, 200);
  NamedTensors unbroken = state_dict(agent->trainer());
  agent.reset();
  agent = make();
  agent->resume();
  play_embedded(*agent, 200);
  NamedTensors resumed = state_dict(agent->trainer());
  for (NamedTensors* state : {&unbroken, &resumed})
    std::erase_if(*state, [](const auto& entry) { return entry.first.ends_with("seconds"); });
  EXPECT_TRUE(test::all_close(resumed, unbroken, 0));
}

TEST(EmbeddedGroups, OpponentsAlsoPlayWhileLearningIsInTheBackground) {
  const auto agent =
      embedded(test::players(2), kEmbeddedSelfPlay, {.learning = Learning::kBackground});
  for (int round = 0; round < 4; ++round) {
    EXPECT_GT(play_embedded(*agent, 200), 100);
    agent->learn();
  }
  EXPECT_GT(state_dict(agent->trainer()).at("hooks.self_play.added").item<int64_t>(), 3);
}

}  // namespace
}  // namespace wick
