#include <wick/replay/replay_buffer.h>

#include <wick/core/safetensors.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/collectors/collector.h>
#include <wick/modules/actors.h>
#include <wick/modules/mlp.h>
#include <wick/objectives/returns.h>

#include <algorithm>
#include <set>

namespace wick {
namespace {

using Numbers = std::vector<double>;
using Windows = std::set<Numbers>;

Numbers numbers_of(const torch::Tensor& tensor) {
  const torch::Tensor host = tensor.to(torch::kDouble).contiguous();
  return {host.data_ptr<double>(), host.data_ptr<double>() + host.numel()};
}

/// Steps of one episode, whose observation and reward both count from `first` to `last`.
TensorDict counting_steps(int64_t first, int64_t last) {
  const torch::Tensor count = torch::arange(first, last + 1).to(torch::kFloat).unsqueeze(-1);
  return TensorDict({{"observation", count},
                     {"next.observation", count + 1},
                     {"next.reward", count},
                     {"next.done", count.lt(0)}},
                    {count.size(0)});
}

/// The different runs of rewards among many slices.
Windows windows_of(ReplayBuffer& replay, int64_t length) {
  const torch::Tensor rewards = replay.sample_slices(300, length).at("next.reward");
  Windows found;
  for (int64_t i = 0; i < 300; ++i) found.insert(numbers_of(rewards[i]));
  return found;
}

TEST(ReplayBuffer, SlicesWrapButNeverCrossTheWriteCursor) {
  ReplayBuffer at_once({.capacity = 4}), one_by_one({.capacity = 4});
  at_once.extend(counting_steps(1, 6));
  for (int64_t step = 1; step <= 6; ++step) one_by_one.extend(counting_steps(step, step));
  const Windows expected = {Numbers{3, 4}, Numbers{4, 5}, Numbers{5, 6}};
  EXPECT_EQ(windows_of(at_once, 2), expected);
  EXPECT_EQ(windows_of(one_by_one, 2), expected);
}

TEST(ReplayBuffer, AnNStepTargetStopsWithItsEpisode) {
  for (const bool terminated : {false, true}) {
    const torch::Tensor done = torch::tensor({0, 1, 0, 0}).to(torch::kBool).view({4, 1});
    TensorDict steps = counting_steps(1, 4);
    steps.set("next.reward", torch::tensor({1.0F, 2.0F, 4.0F, 8.0F}).view({4, 1}));
    steps.set("next.value", torch::tensor({50.0F, 10.0F, 60.0F, 70.0F}).view({4, 1}));
    steps.set("next.done", done);
    steps.set("next.terminated", terminated ? done : torch::zeros_like(done));
    ReplayBuffer replay({.capacity = 8, .n_step = 3, .gamma = 0.5});
    replay.extend(steps);

    const TensorDict batch = replay.sample(64);
    const torch::Tensor discount = torch::pow(0.5, batch.at("steps_to_next_obs").to(torch::kFloat));
    const torch::Tensor target = td0_return(batch.at("next.reward"), batch.at("next.value"),
                                            batch.at("next.terminated"), discount);
    const torch::Tensor first = target.masked_select(batch.at("observation").eq(1));
    ASSERT_GT(first.numel(), 0);
    EXPECT_TRUE(test::close(first, torch::full_like(first, terminated ? 2.0 : 4.5)));
  }
}

TEST(ReplayBuffer, StoresNoGradientAndStopsGrowing) {
  Rng rng(1);
  Collector collector(test::counters(4), categorical_actor(mlp({.in = 1, .out = 2}, rng)));
  ReplayBuffer replay({.capacity = 1000});
  const torch::Tensor weight = torch::ones({1}).requires_grad_();
  const auto fill = [&](int64_t frames) {
    while (collector.frames() < frames) {
      TensorDict batch = collector.collect(250);
      batch.set("tracked", (batch.at("observation") * weight).expand({4, 250, 2}));
      replay.extend(batch);
    }
    return state_dict(replay);
  };
  const NamedTensors early = fill(1000), late = fill(10'000);
  EXPECT_EQ(replay.size(), 1000);
  EXPECT_EQ(replay.written(), 10'000);
  ASSERT_EQ(late.size(), early.size());
  for (const auto& [name, tensor] : late) {
    EXPECT_FALSE(tensor.requires_grad()) << name;
    EXPECT_EQ(tensor.nbytes(), early.at(name).nbytes()) << name;
  }
  for (const auto& [key, leaf] : replay.sample(8)) EXPECT_FALSE(leaf.requires_grad()) << key;
}

TEST(ReplayBuffer, KeepsTypesShapesAndNestedKeys) {
  const TensorDict steps({{"camera.left.rgb", torch::arange(24).to(torch::kByte).view({4, 2, 3})},
                          {"id", torch::arange(4) + (int64_t{1} << 60)},
                          {"precise", torch::arange(4).to(torch::kDouble) / 3},
                          {"half", torch::arange(4).to(torch::kHalf)},
                          {"next.flag", torch::arange(4).gt(1)}},
                         {4});
  ReplayBuffer replay({.capacity = 10});
  replay.extend(steps);
  const TensorDict batch = replay.sample(32);
  const torch::Tensor slots = torch::tensor(replay.sampled_slots());
  EXPECT_EQ(batch.keys(), steps.keys());
  for (const auto& [key, leaf] : steps) {
    ASSERT_EQ(batch.at(key).scalar_type(), leaf.scalar_type()) << key;
    EXPECT_TRUE(batch.at(key).equal(leaf.index_select(0, slots))) << key;
  }
}

TEST(ReplayBuffer, DrawsUniformlyFromTheFilledSlots) {
  ReplayBuffer replay({.capacity = 100});
  replay.extend(counting_steps(0, 4));
  const torch::Tensor drawn = replay.sample(20'000).at("observation").flatten().to(torch::kLong);
  EXPECT_TRUE(test::close(drawn.bincount() / 20'000.0, {0.2, 0.2, 0.2, 0.2, 0.2}, 0.01));
  EXPECT_DOUBLE_EQ(replay.probability(4), 0.2);
  EXPECT_DOUBLE_EQ(replay.probability(5), 0);
}

/// Every step ever kept, in a list with explicit links. A step observes its place in the list.
class ListOfSteps {
 public:
  static double reward(int64_t id) { return static_cast<double>(1 + id % 7); }
  int64_t size() const { return std::ssize(next_); }

  /// Up to `length` steps of one episode, from `id` on.
  std::vector<int64_t> path(int64_t id, int64_t length) const {
    std::vector<int64_t> ids;
    for (; id >= 0 && std::ssize(ids) < length; id = next_.at(id)) ids.push_back(id);
    return ids;
  }

  /// Makes up a batch, and takes it in. One with discards goes in an environment at a time, and
  /// joins neither the batch before nor the one after.
  TensorDict add(int64_t envs, int64_t time, bool discards, Rng& rng) {
    if (discards || std::ssize(tails_) != envs) tails_.assign(envs, -1);
    const int64_t total = envs * time;
    Numbers ids(total), rewards(total), done(total), is_init(total), discarded(total);
    for (int64_t i = 0; i < total; ++i) {
      const int64_t env = discards ? i / time : i % envs, t = discards ? i % time : i / envs;
      const int64_t cell = env * time + t;
      if (discards && rng.uniform() < 0.3) {
        discarded[cell] = 1;
        ids[cell] = -1;
        continue;
      }
      const bool starts = rng.uniform() < 0.1 || (t > 0 && discarded[cell - 1] > 0);
      const bool ends = rng.uniform() < 0.1;
      if (!starts && tails_[env] >= 0) next_[tails_[env]] = size();
      tails_[env] = ends ? -1 : size();
      ids[cell] = static_cast<double>(size());
      rewards[cell] = reward(size());
      is_init[cell] = starts ? 1 : 0;
      done[cell] = ends ? 1 : 0;
      next_.push_back(-1);
    }
    if (discards) tails_.clear();

    const auto leaf = [&](const Numbers& numbers, torch::Dtype dtype) {
      return at::tensor(numbers, torch::kDouble).to(dtype).view({envs, time, 1});
    };
    TensorDict batch({{"observation", leaf(ids, torch::kFloat)},
                      {"is_init", leaf(is_init, torch::kBool)},
                      {"next.observation", leaf(ids, torch::kFloat) + 0.5},
                      {"next.reward", leaf(rewards, torch::kFloat)},
                      {"next.done", leaf(done, torch::kBool)}},
                     {envs, time});
    if (discards) batch.set("discarded", leaf(discarded, torch::kBool));
    return batch;
  }

 private:
  std::vector<int64_t> next_, tails_;
};

/// For a buffer with n_step 3 and gamma 0.5, whose returns are exact in float32.
void check_returns_against(const ListOfSteps& list, ReplayBuffer& replay) {
  const TensorDict batch = replay.sample(48);
  const Numbers ids = numbers_of(batch.at("observation"));
  const Numbers after = numbers_of(batch.at("next.observation"));
  const Numbers returns = numbers_of(batch.at("next.reward"));
  const Numbers lengths = numbers_of(batch.at("steps_to_next_obs"));
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto id = static_cast<int64_t>(ids[i]);
    ASSERT_GE(id, list.size() - replay.size());
    const std::vector<int64_t> path = list.path(id, 3);
    double total = 0, discount = 1;
    for (const int64_t step : path) {
      total += discount * ListOfSteps::reward(step);
      discount /= 2;
    }
    ASSERT_EQ(lengths[i], static_cast<double>(path.size())) << "step " << id;
    ASSERT_EQ(returns[i], total) << "step " << id;
    ASSERT_EQ(after[i], static_cast<double>(path.back()) + 0.5) << "step " << id;
  }
}

void check_slices_against(const ListOfSteps& list, ReplayBuffer& replay) {
  Windows possible;
  for (int64_t id = list.size() - replay.size(); id < list.size(); ++id) {
    const std::vector<int64_t> path = list.path(id, 3);
    if (path.size() == 3) possible.insert(Numbers(path.begin(), path.end()));
  }
  if (possible.empty()) {
    EXPECT_TRUE(test::throws([&] { replay.sample_slices(1, 3); }, {"No episode"}));
    return;
  }
  const Numbers ids = numbers_of(replay.sample_slices(16, 3).at("observation"));
  for (auto first = ids.begin(); first != ids.end(); first += 3) {
    ASSERT_TRUE(possible.contains(Numbers(first, first + 3))) << "step " << *first;
  }
}

TEST(ReplayBuffer, EnvironmentsNeverMixInReturnsOrSlices) {
  for (const int64_t capacity : {1, 3, 7, 12, 29, 61}) {
    Rng rng(static_cast<uint64_t>(capacity));
    ReplayBuffer replay({.capacity = capacity, .n_step = 3, .gamma = 0.5});
    ListOfSteps list;
    int64_t envs = 3;
    for (int round = 0; round < 60; ++round) {
      SCOPED_TRACE(c10::str("capacity ", capacity, ", round ", round));
      if (rng.uniform() < 0.2) envs = 1 + rng.index(5);
      const int64_t time = rng.uniform() < 0.1 ? capacity + 2 : 1 + rng.index(4);
      const bool discards = rng.uniform() < 0.15;
      replay.extend(list.add(envs, time, discards, rng));
      ASSERT_EQ(replay.written(), list.size());
      ASSERT_EQ(replay.size(), std::min(list.size(), capacity));
      if (replay.size() == 0) continue;
      ASSERT_NO_FATAL_FAILURE(check_returns_against(list, replay));
      ASSERT_NO_FATAL_FAILURE(check_slices_against(list, replay));
    }
  }
}

TEST(ReplayBuffer, ARefusedCallChangesNothing) {
  ReplayBuffer replay({.capacity = 4}), twin({.capacity = 4});
  EXPECT_TRUE(test::throws([&] { replay.sample(1); }, {"empty"}));
  EXPECT_TRUE(test::throws([&] { replay.sample_slices(1, 2); }, {"empty"}));
  replay.extend(counting_steps(1, 3));
  twin.extend(counting_steps(1, 3));

  TensorDict wider = counting_steps(7, 9);
  wider.set("extra", torch::zeros({3}));
  const TensorDict narrower = counting_steps(7, 9).exclude({"next.reward"});
  const TensorDict doubles = counting_steps(7, 9).to(torch::kDouble);
  EXPECT_TRUE(test::throws([&] { replay.extend(wider); }, {"extra", "same keys"}));
  EXPECT_TRUE(test::throws([&] { replay.extend(narrower); }, {"next.reward", "same keys"}));
  EXPECT_TRUE(test::throws([&] { replay.extend(doubles); }, {"observation", "double"}));
  EXPECT_TRUE(test::throws([&] { replay.sample(0); }, {"positive"}));
  EXPECT_EQ(replay.written(), 3);
  EXPECT_TRUE(test::close(replay.sample(32).at("observation"), twin.sample(32).at("observation")));

  EXPECT_TRUE(test::throws([&] { replay.sample_slices(1, 4); }, {"No episode", "4 steps"}));
  EXPECT_EQ(replay.sampled_slots(), twin.sampled_slots());
  EXPECT_TRUE(test::close(replay.sample(32).at("observation"), twin.sample(32).at("observation")));
}

TEST(ReplayBuffer, ALoadedStateContinuesWithTheSameSamples) {
  ReplayOptions options{.capacity = 11, .n_step = 3, .priority = PriorityOptions()};
  ReplayBuffer original(options);
  ListOfSteps list;
  Rng rng(1);
  original.extend(list.add(3, 6, false, rng));
  original.update_priorities(original.sample(8).at("observation"));
  options.seed = 5;
  ReplayBuffer loaded(options);
  load_state_dict(loaded, state_dict(original));

  for (int round = 0; round < 3; ++round) {
    const TensorDict expected = original.sample(32), actual = loaded.sample(32);
    for (const auto& [key, leaf] : expected) EXPECT_TRUE(actual.at(key).equal(leaf)) << key;
    const TensorDict more = list.add(3, 1, false, rng);
    original.extend(more);
    loaded.extend(more);
  }
}

TEST(ReplayBuffer, ASavedFileExtendsSmallerAndLargerBuffers) {
  const test::TempDir dir;
  ReplayBuffer source({.capacity = 6});  // It keeps 3, 4, 5 and 13, 14, 15.
  source.extend(stack({counting_steps(1, 5), counting_steps(11, 15)}));
  source.save(dir / "replay.safetensors");

  ReplayBuffer smaller({.capacity = 4});
  smaller.extend_from(dir / "replay.safetensors");
  EXPECT_EQ(smaller.size(), 4);
  EXPECT_EQ(windows_of(smaller, 2), (Windows{Numbers{4, 5}, Numbers{14, 15}}));

  ReplayBuffer larger({.capacity = 20, .priority = PriorityOptions()});
  larger.extend(counting_steps(21, 22));
  larger.extend_from(dir / "replay.safetensors");
  larger.extend(stack({counting_steps(31, 31), counting_steps(41, 41)}));
  EXPECT_EQ(larger.size(), 10);
  EXPECT_EQ(windows_of(larger, 2), (Windows{Numbers{21, 22}, Numbers{3, 4}, Numbers{4, 5},
                                            Numbers{13, 14}, Numbers{14, 15}}));
}

TEST(ReplayBuffer, WritesToLoadedTensorsSurviveBeingCopiedIn) {
  const test::TempDir temp;
  TensorDict steps({}, {4096});
  steps.set("x", torch::zeros({4096, 4}));
  ReplayBuffer source({.capacity = 4096}), loaded({.capacity = 4096}), extended({.capacity = 4096});
  source.extend(steps);
  save_safetensors(temp / "state", {state_dict(source), {}});
  source.save(temp / "replay");

  const NamedTensors state = load_safetensors(temp / "state").tensors;
  const TensorDict peeked = ReplayBuffer::peek(temp / "replay");
  state.at("steps.x").fill_(1);
  peeked.at("x").fill_(1);
  load_state_dict(loaded, state);
  extended.extend(peeked);
  for (const torch::Tensor& x :
       {state.at("steps.x"), peeked.at("x"), loaded.steps().at("x"), extended.steps().at("x")})
    EXPECT_EQ(x.sum().item<float>(), 4096 * 4);
}

TEST(ReplayBuffer, AFileOfManyPiecesIsReadInOrder) {
  constexpr int64_t kSteps = 1'200'000;  // Of 9 bytes each: three pieces of 4 MiB.
  const test::TempDir temp;
  TensorDict steps({}, {kSteps});
  steps.set("x", torch::arange(kSteps));
  ReplayBuffer source({.capacity = kSteps}), loaded({.capacity = kSteps}),
      extended({.capacity = kSteps});
  source.extend(steps);
  save_safetensors(temp / "state", {state_dict(source), {}});
  source.save(temp / "replay");

  const NamedTensors state = load_safetensors(temp / "state").tensors;
  const detail::ReadOnceScope once(state);
  load_state_dict(loaded, state);
  extended.extend_from(temp / "replay");
  for (const torch::Tensor& x :
       {state.at("steps.x"), loaded.steps().at("x"), extended.steps().at("x")})
    EXPECT_TRUE(x.equal(torch::arange(kSteps)));
}

}  // namespace
}  // namespace wick
