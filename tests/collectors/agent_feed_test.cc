// Worked by hand. An agent's observation is 10 × the time, plus its number.
#include <tests/support/played_env.h>
#include <tests/support/testing.h>
#include <wick/collectors/collector.h>
#include <wick/collectors/detail/agent_feed.h>
#include <wick/modules/detail/members.h>
#include <wick/modules/exploration.h>
#include <wick/objectives/mappo.h>

namespace wick {
namespace {

using test::close;

void show_time(MultiAgentOutput& out, int64_t time, int64_t agent) {
  out[agent].observe({static_cast<double>(10 * time + agent)});
}

class Fed {
 public:
  Fed(const std::shared_ptr<BatchedEnv>& envs, const detail::FeedOptions& options)
      : collector(envs, detail::lineup_of(*envs->spec().agents,
                                          [](const EnvSpec& agent) {
                                            return std::make_shared<RandomPolicy>(agent.action);
                                          })),
        feed(envs->spec(), options) {}

  TensorDict after(int64_t steps) {
    feed.add(collector.collect(steps));
    TensorDict batch;
    feed.collect_into(batch, std::nullopt);
    return batch;
  }

  Collector collector;
  detail::AgentFeed feed;
};

/// With the observation as the value, γ = 0.5 and λ = 1.
torch::Tensor value_targets(TensorDict batch) {
  batch.set("state_value", batch.at("observation"))
      .set("next.state_value", batch.at("next.observation"));
  return MultiAgentGAE(nullptr, {.gamma = 0.5, .lambda = 1})(batch).at("value_target");
}

/// The two take turns. At time t the first gets t, and the second 100 t.
void take_turns(int64_t time, const MultiAgentInput* /*in*/, MultiAgentOutput& out) {
  out[0].reward = static_cast<double>(time);
  out[1].reward = static_cast<double>(100 * time);
  out.terminated = time == 4;
  if (!out.terminated) show_time(out, time, time % 2);
}

TEST(AgentFeed, RewardsOnAnothersTurnGoToTheLatestAction) {
  Fed fed(test::played(test::players(2), take_turns), {.count = 2});
  const TensorDict steps = fed.after(4);
  EXPECT_TRUE(close(steps.at("agent"), {0, 0, 1, 1}));
  EXPECT_TRUE(close(steps.at("observation"), {0, 20, 11, 31}));
  // The second's 100 came before it had acted.
  EXPECT_TRUE(close(steps.at("next.reward"), {1 + 2, 3 + 4, 200 + 300, 400}));
  EXPECT_TRUE(close(steps.at("is_init"), {1, 0, 1, 0}));
  EXPECT_TRUE(close(steps.at("next.terminated"), {0, 1, 0, 1}));
  EXPECT_TRUE(close(value_targets(steps), {3 + 3.5, 7, 500 + 200, 400}));
  EXPECT_FALSE(fed.feed.has_forfeited());
}

TEST(AgentFeed, AStepWaitsForTheNextRolloutAlsoThroughASave) {
  Fed fed(test::played(test::players(2), take_turns), {.count = 2});
  EXPECT_EQ(fed.after(1).numel(), 0);
  const TensorDict first = fed.after(1);
  EXPECT_TRUE(close(first.at("next.observation"), {20}));
  EXPECT_TRUE(close(value_targets(first), {3 + 0.5 * 20}));

  Fed resumed(test::played(test::players(2), take_turns), {.count = 2});
  load_state_dict(resumed.collector, state_dict(fed.collector));
  load_state_dict(resumed.feed, state_dict(fed.feed));
  const TensorDict rest = resumed.after(2);
  EXPECT_TRUE(close(rest.at("observation"), {20, 11, 31}));
  EXPECT_TRUE(close(rest.at("next.reward"), {7, 500, 400}));
  EXPECT_EQ(resumed.feed.frames(), 4);
}

/// Everyone gets 1 at each step. The second leaves at time 1, and joins again at time 3.
test::PlayedEnv::Play one_leaves(bool is_cut_off) {
  return [=](int64_t time, const MultiAgentInput* /*in*/, MultiAgentOutput& out) {
    out.reward_all(1);
    show_time(out, time, 0);
    if (time != 2) show_time(out, time, 1);
    (is_cut_off ? out[1].truncated : out[1].terminated) = time == 1;
    out.terminated = time == 4;
  };
}

TEST(AgentFeed, AnAgentThatLeavesEarlyGetsNothingMoreAndMayJoinAgain) {
  Fed fed(test::played(test::players(2), one_leaves(false)), {.count = 2});
  const TensorDict steps = fed.after(4);
  EXPECT_TRUE(close(steps.at("observation"), {1, 0, 10, 20, 30, 31}));
  EXPECT_TRUE(close(steps.at("is_init"), {1, 1, 0, 0, 0, 1}));
  EXPECT_TRUE(close(value_targets(steps), {1, 1.875, 1.75, 1.5, 1, 1}));
  EXPECT_EQ(fed.collector.take_episodes().at(0).total_reward, 4);
  EXPECT_TRUE(fed.feed.has_forfeited());

  Fed cut_off(test::played(test::players(2), one_leaves(true)), {.count = 2});
  EXPECT_TRUE(close(value_targets(cut_off.after(4))[0][0], {1 + 0.5 * 11}));
  EXPECT_FALSE(cut_off.feed.has_forfeited());
}

TEST(AgentFeed, ATimeLimitBootstrapsFromTheLastObservation) {
  const auto together = [](int64_t time, auto*, MultiAgentOutput& out) {
    out.reward_all(1);
    for (const int64_t agent : {0, 1}) show_time(out, time, agent);
  };
  const TensorDict steps = Fed(test::played(test::players(2, 2), together), {.count = 2}).after(2);
  EXPECT_TRUE(close(steps.at("next.terminated"), {0, 0, 0, 0}));
  EXPECT_TRUE(close(steps.at("next.truncated"), {0, 1, 0, 1}));
  EXPECT_TRUE(
      close(value_targets(steps), {1 + 0.5 * 11, 1 + 0.5 * 20, 1 + 0.5 * 11.5, 1 + 0.5 * 21}));
}

TEST(AgentFeed, AtATimeLimitAWaitingAgentsLastActionNeedsAnObservation) {
  const TensorDict unseen =
      Fed(test::played(test::players(2, 3), take_turns), {.count = 2}).after(3);
  EXPECT_TRUE(close(unseen.at("observation"), {0, 11}));
  EXPECT_TRUE(close(value_targets(unseen), {3 + 0.5 * 20, 500 + 0.5 * 31}));

  const auto watching = [](int64_t time, const MultiAgentInput* in, MultiAgentOutput& out) {
    take_turns(time, in, out);
    show_time(out, time, 1 - time % 2);
    out[1 - time % 2].waits = true;
  };
  const TensorDict seen = Fed(test::played(test::players(2, 3), watching), {.count = 2}).after(3);
  EXPECT_TRUE(close(seen.at("observation"), {0, 20, 11}));
  EXPECT_TRUE(close(value_targets(seen), {3 + 0.5 * 18, 3 + 0.5 * 30, 500 + 0.5 * 31}));
}

TEST(AgentFeed, TeamRewardIsTheMeanOfTheTeamsOwnAndStateIsAllObservations) {
  MultiAgentSpec spec = test::players(3);
  spec.teams = {0, 1, 0};
  const auto envs = test::played(spec, [](int64_t time, auto*, MultiAgentOutput& out) {
    for (const int64_t agent : {0, 1, 2}) {
      show_time(out, time, agent);
      out[agent].reward = std::pow(10, agent);
    }
  });
  const TensorDict steps =
      Fed(envs, {.first = 1, .count = 2, .team_reward = true, .has_state = true}).after(1);
  EXPECT_TRUE(close(steps.at("next.reward"), {10, 50.5}));
  EXPECT_TRUE(close(steps.at("next.state"), {10, 11, 12, 10, 11, 12}));
}

TEST(AgentFeed, ATeamGoesOnUntilItsLastAgentLeaves) {
  const auto envs = test::played(test::players(2), [](int64_t time, auto*, MultiAgentOutput& out) {
    out.reward_all(3);
    for (int64_t agent = time; agent < 2; ++agent) show_time(out, time, agent);
    if (time == 1 || time == 2) out[time - 1].terminated = true;
  });
  const TensorDict steps = Fed(envs, {.count = 2, .team_size = 2}).after(3);
  EXPECT_TRUE(close(steps.at("players.acts"), {1, 1, 0, 1}));
  EXPECT_TRUE(close(steps.at("next.players.acts")[0][0], {0, 1}));
  EXPECT_TRUE(close(steps.at("next.reward"), {3, 3}));
  EXPECT_TRUE(close(steps.at("next.terminated"), {0, 1}));
}

TEST(AgentFeed, ATeamThatIsCutOffBootstrapsOnlyFromTheLiving) {
  const auto envs = test::played(test::players(2), [](int64_t time, auto*, MultiAgentOutput& out) {
    for (const int64_t agent : {0, 1}) show_time(out, time, agent);
    out.truncated = out[0].truncated = out[1].truncated = out[0].terminated = time == 1;
  });
  const TensorDict steps = Fed(envs, {.count = 2, .team_size = 2}).after(1);
  EXPECT_TRUE(close(steps.at("next.players.acts"), {0, 1}));
  EXPECT_TRUE(close(steps.at("next.terminated"), {0}));
}

TEST(AgentFeed, ADiscardedOrAbandonedEpisodeDoesNotRunIntoTheNext) {
  const auto voided = [](int64_t time, const MultiAgentInput* in, MultiAgentOutput& out) {
    take_turns(time, in, out);
    out.discard = time == 3;
  };
  EXPECT_EQ(Fed(test::played(test::players(2), voided), {.count = 2}).after(3).numel(), 0);

  Fed fed(test::played(test::players(2), take_turns), {.count = 2});
  fed.after(1);
  fed.collector.restart();
  EXPECT_TRUE(close(fed.after(2).at("next.reward"), {1 + 2}));
}

}  // namespace
}  // namespace wick
