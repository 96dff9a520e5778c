#include <wick/modules/recurrent.h>

#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

namespace wick {
namespace {

constexpr std::array kBothCells = {Cell::kGRU, Cell::kLSTM};

const char* cell_name(Cell cell) { return cell == Cell::kGRU ? "GRU" : "LSTM"; }

std::shared_ptr<Recurrent> small_core(Cell cell, const RecurrentKeys& keys = {}) {
  Rng rng(1);
  return recurrent({.cell = cell, .in = 3, .size = 4, .keys = keys}, rng);
}

/// [2, time, 1]
torch::Tensor two_rows_of_flags(const std::vector<int64_t>& values) {
  return at::tensor(values, torch::kLong).to(torch::kBool).view({2, -1, 1});
}

/// The first row has a new episode at its third step, and the second goes on from elsewhere there.
TensorDict broken_sequences(const Recurrent& core) {
  Rng rng(2);
  return TensorDict({{"observation", normal(0.0, 1.0, {2, 4, 3}, rng)},
                     {"recurrent_state", normal(0.0, 1.0, {2, 4, core.state_size()}, rng)},
                     {"is_init", two_rows_of_flags({0, 0, 1, 0, 0, 0, 0, 0})},
                     {"continues", two_rows_of_flags({0, 1, 0, 1, 1, 1, 0, 1})}},
                    {2, 4});
}

/// LibTorch's own cell, with the weights of a `small_core`.
class PeerCell {
 public:
  explicit PeerCell(Recurrent& core) : is_gru_(core.options().cell == Cell::kGRU) {
    State weights;
    expose_module(module(), weights);
    weights.load(state_dict(core));
  }
  torch::nn::Module& module() {
    if (is_gru_) return *gru_;
    return *lstm_;
  }
  torch::Tensor step(const torch::Tensor& input, const torch::Tensor& state) {
    if (is_gru_) return gru_->forward(input, state);
    const auto halves = state.chunk(2, -1);
    const auto [h, c] = lstm_->forward(input, std::make_tuple(halves[0], halves[1]));
    return torch::cat({h, c}, -1);
  }

 private:
  bool is_gru_;
  torch::nn::GRUCell gru_ = torch::nn::GRUCell(3, 4);
  torch::nn::LSTMCell lstm_ = torch::nn::LSTMCell(3, 4);
};

TEST(Recurrent, OneUnitByHand) {
  struct Case {
    Cell cell;
    std::vector<float> weight_ih, weight_hh, bias_ih, before, after;
  };
  const float ln3 = std::log(3.0F);  // σ(ln 3) = 3/4.
  const std::vector<Case> cases = {
      // r = 1/2, z = 3/4, n = tanh(x + r · 2h) = tanh 1, and h' = n / 4 + 3h / 4.
      {Cell::kGRU, {0, 0, 1}, {0, 0, 2}, {0, ln3, 0}, {0.5F}, {0.565399F}},
      // i = 1/2, f = 3/4, g = tanh(x + h) = tanh 1, o = 1/4; c' = f c + i g, and h' = o tanh c'.
      {Cell::kLSTM,
       {0, 0, 1, 0},
       {0, 0, 1, 0},
       {0, ln3, 0, -ln3},
       {0.5F, 1},
       {0.202823F, 1.130797F}},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(cell_name(c.cell));
    Rng rng(1);
    const auto core = recurrent({.cell = c.cell, .in = 1, .size = 1}, rng);
    load_state_dict(*core, {{"weight_ih", at::tensor(c.weight_ih).unsqueeze(1)},
                            {"weight_hh", at::tensor(c.weight_hh).unsqueeze(1)},
                            {"bias_ih", at::tensor(c.bias_ih)},
                            {"bias_hh", torch::zeros({std::ssize(c.bias_ih)})}});
    const TensorDict result = core->forward(TensorDict(
        {{"observation", torch::full({1}, 0.5)}, {"recurrent_state", at::tensor(c.before)}}));
    EXPECT_TRUE(test::close(result.at("next.recurrent_state"), at::tensor(c.after)));
    EXPECT_NEAR(result.at("memory").item<float>(), c.after[0], 1e-5);
  }
}

TEST(Recurrent, LoneStepsStartFromTheStoredStateOrFromZeros) {
  for (const Cell cell : kBothCells) {
    SCOPED_TRACE(cell_name(cell));
    const auto core = small_core(cell);
    const TensorDict batch = broken_sequences(*core).exclude({"continues"});
    const torch::Tensor before = batch.at("recurrent_state").flatten(0, 1).clone();
    before[2].zero_();
    batch.at("recurrent_state")[0][2].fill_(std::nan(""));  // No trace of it may remain.

    const torch::Tensor expected =
        PeerCell(*core).step(batch.at("observation").flatten(0, 1), before);
    const TensorDict result = core->forward(batch).flatten();
    EXPECT_TRUE(test::close(result.at("next.recurrent_state"), expected));
    EXPECT_TRUE(test::close(result.at("memory"), expected.narrow(-1, 0, 4)));
  }
}

TEST(Recurrent, SequencesHaveTheValuesAndGradientsOfLibTorchsCells) {
  for (const Cell cell : kBothCells) {
    SCOPED_TRACE(cell_name(cell));
    const auto core = small_core(cell);
    const TensorDict batch = broken_sequences(*core);
    const auto inputs = batch.at("observation").unbind(1);
    const auto stored = batch.at("recurrent_state").clone().unbind(1);
    stored[2][0].zero_();

    PeerCell peer(*core);
    std::vector<torch::Tensor> states;
    for (size_t t = 0; t < 4; ++t)
      states.push_back(peer.step(inputs[t], t % 2 == 0 ? stored[t] : states.back()));
    const torch::Tensor expected = torch::stack(states, 1);
    const torch::Tensor actual = core->forward(batch).at("next.recurrent_state");
    EXPECT_TRUE(test::close(actual, expected));

    expected.square().sum().backward();
    actual.square().sum().backward();
    EXPECT_TRUE(test::all_close(test::gradients(*core), test::gradients(peer.module())));
  }
}

TEST(Recurrent, GradientsFlowThroughTimeButNotIntoAnEarlierEpisode) {
  for (const Cell cell : kBothCells) {
    SCOPED_TRACE(cell_name(cell));
    const auto core = small_core(cell);
    TensorDict batch = broken_sequences(*core);
    batch.set("continues", two_rows_of_flags({0, 1, 0, 1, 0, 1, 1, 1}));
    const torch::Tensor input = batch.at("observation").requires_grad_();
    core->output(batch).select(1, 3).sum().backward();
    EXPECT_TRUE(test::close(input.grad().ne(0).any(-1), {0, 0, 1, 1, 1, 1, 1, 1}));
  }
}

TEST(Recurrent, RunsTheSameOnEveryDevice) {
  for (const Cell cell : kBothCells) {
    const auto host = small_core(cell);
    const TensorDict batch = broken_sequences(*host);
    const torch::Tensor expected = host->output(batch);
    expected.sum().backward();
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(c10::str(cell_name(cell), " on ", device));
      const auto core = small_core(cell);
      core->to(device);
      torch::Tensor output;
      EXPECT_EQ(test::traffic_of([&] { output = core->output(batch.to(device)); }).reads, 0);
      output.sum().backward();
      EXPECT_EQ(output.device(), device);
      EXPECT_TRUE(test::close(output, expected, 1e-4));
      EXPECT_TRUE(test::all_close(test::gradients(*core), test::gradients(*host), 1e-4));
    }
  }
}

TEST(Recurrent, ACloneHasWeightsOfItsOwn) {
  const auto core = small_core(Cell::kLSTM);
  const auto copy = wick::clone(core);
  const TensorDict batch = broken_sequences(*core);
  const torch::Tensor expected = core->output(batch);
  for (const torch::Tensor& weight : core->parameters()) weight.detach().zero_();
  EXPECT_TRUE(test::close(copy->output(batch), expected, 0));
}

TEST(Recurrent, ALoadedPolicyRemembersAsTheSavedOneDid) {
  for (const Cell cell : kBothCells) {
    SCOPED_TRACE(cell_name(cell));
    Rng rng(3);
    const auto core = small_core(cell, {.output = "summary", .state = "carry"});
    const auto head = keyed(mlp({.in = 4, .out = 2, .hidden = {}}, rng), {"summary"}, {"mean"});
    const Spec action = Spec::unbounded({2});
    const auto saved = normal_actor(sequence({core, head}), action);
    const test::TempDir temp;
    save_policy(temp / "policy.safetensors", *saved, {Spec::unbounded({3}), action});

    const auto loaded = Policy::load(temp / "policy.safetensors");
    const CompositeSpec state{{"carry", Spec::unbounded({cell == Cell::kGRU ? 4 : 8})}};
    EXPECT_EQ(loaded->state_spec(), state);
    TensorDict step = state.zero({5});
    for (int t = 0; t < 3; ++t) {
      step.set("observation", normal(0.0, 1.0, {5, 3}, rng));
      const TensorDict expected = saved->act(step), result = loaded->act(step);
      EXPECT_TRUE(test::close(result.at("action"), expected.at("action"), 0));
      EXPECT_TRUE(test::close(result.at("next.carry"), expected.at("next.carry"), 0));
      step.update(result.nested("next"));
    }
  }
}

TEST(Recurrent, NamesWhatIsWrong) {
  const auto core = small_core(Cell::kLSTM);
  const TensorDict batch = broken_sequences(*core);
  const auto refuses = [&](const TensorDict& bad, const char* words) {
    EXPECT_TRUE(test::throws([&] { core->forward(bad); }, {words}));
  };
  refuses(batch.exclude({"recurrent_state"}), "state_spec().zero()");
  refuses(TensorDict(batch).set("recurrent_state", torch::zeros({2, 4, 4})), "[2, 4, 8]");
  refuses(TensorDict(batch).set("observation", torch::zeros({2, 4, 5})), "takes 3 features");
  refuses(batch.flatten(), "Do not flatten it");

  const auto twice = sequence({core, small_core(Cell::kGRU)});
  EXPECT_TRUE(test::throws([&] { twice->state_spec(); }, {"recurrent_state", "Rename one"}));
}

/// Steps 0 to 4 and 5 to 9. Step 1 is done, and step 8 is the first of an episode.
TensorDict numbered_rollouts() {
  return TensorDict({{"observation", torch::arange(10).view({2, 5})},
                     {"is_init", two_rows_of_flags({1, 0, 0, 0, 0, 0, 0, 0, 1, 0})},
                     {"next.done", two_rows_of_flags({0, 1, 0, 0, 0, 0, 0, 0, 0, 0})}},
                    {2, 5});
}

TEST(CutSequences, TheLastOverlapsTheOneBefore) {
  const TensorDict cut = cut_sequences(numbered_rollouts(), 4);
  EXPECT_EQ(cut.batch_size().vec(), (std::vector<int64_t>{3, 4}));
  EXPECT_TRUE(test::close(cut.at("observation"), {0, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9}));
  EXPECT_TRUE(test::close(cut.at("continues"), {0, 1, 0, 1, 1, 0, 1, 1, 1, 1, 0, 1}));
}

TEST(CutSequences, IsNoLongerThanTheBatch) {
  const TensorDict cut = cut_sequences(numbered_rollouts(), 100);
  EXPECT_EQ(cut.batch_size().vec(), (std::vector<int64_t>{1, 10}));
  EXPECT_TRUE(test::close(cut.at("continues"), {0, 1, 0, 1, 1, 0, 1, 1, 0, 1}));
}

TEST(CutSequences, LeavesOutDiscardedSteps) {
  TensorDict rollouts = numbered_rollouts();
  rollouts.set("discarded", two_rows_of_flags({1, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
  const TensorDict cut = cut_sequences(rollouts, 4);
  EXPECT_TRUE(test::close(cut.at("observation"), {2, 3, 4, 5, 6, 7, 8, 9}));
  EXPECT_TRUE(test::close(cut.at("continues"), {0, 1, 1, 0, 1, 1, 0, 1}));

  rollouts.at("discarded").fill_(true);
  EXPECT_EQ(cut_sequences(rollouts, 4).numel(), 0);
}

TEST(CutSequences, NeedsRolloutsAndALength) {
  EXPECT_TRUE(
      test::throws([] { cut_sequences(numbered_rollouts().flatten(), 4); }, {"[envs, time]"}));
  EXPECT_TRUE(test::throws([] { cut_sequences(numbered_rollouts(), 0); }, {"positive length"}));
}

}  // namespace
}  // namespace wick
