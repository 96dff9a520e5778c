#include <wick/replay/data_set.h>

#include <tests/support/testing.h>
#include <wick/core/safetensors.h>

namespace wick {
namespace {

const EnvSpec& dial_spec() {
  static const EnvSpec spec{Spec::unbounded({1}), Spec::bounded({1}, -2, 2)};
  return spec;
}

torch::Tensor marked(int64_t rows, const std::vector<int64_t>& places) {
  return torch::zeros({rows}, torch::kBool).index_fill_(0, torch::tensor(places), true);
}

/// Row i observes i, and is paid 10 i.
NamedTensors numbered_rows(int64_t rows) {
  const torch::Tensor row = torch::arange(rows, torch::kDouble);
  return {{"observation", row}, {"action", torch::zeros({rows, 1})}, {"reward", 10 * row}};
}

DataSet data_set_of(const NamedTensors& arrays) {
  const test::TempDir folder;
  save_safetensors(folder / "steps.safetensors", {arrays, {}});
  return DataSet(folder / "steps.safetensors");
}

TensorDict loaded(const NamedTensors& arrays, const StepLayout& layout = {dial_spec()}) {
  ReplayBuffer buffer({.capacity = arrays.at("action").size(0)});
  data_set_of(arrays).add_to(buffer, layout);
  return buffer.steps();
}

TEST(DataSet, TakesEachNextObservationFromTheFollowingRowOfItsEpisode) {
  NamedTensors arrays = numbered_rows(9);
  arrays["terminated"] = marked(9, {1});
  arrays["truncated"] = marked(9, {4, 5});
  // Rows 4, 5 and 8 have no known outcome, so their episodes end a row sooner.
  const TensorDict steps = loaded(arrays);
  EXPECT_TRUE(test::close(steps.at("observation"), {0, 1, 2, 3, 6, 7}));
  EXPECT_TRUE(test::close(steps.at("next.observation"), {1, 2, 3, 4, 7, 8}));
  EXPECT_TRUE(test::close(steps.at("next.reward"), {0, 10, 20, 30, 60, 70}));
  EXPECT_TRUE(test::close(steps.at("next.terminated"), {0, 1, 0, 0, 0, 0}));
  EXPECT_TRUE(test::close(steps.at("next.truncated"), {0, 0, 0, 1, 0, 1}));
  EXPECT_TRUE(test::close(steps.at("is_init"), {1, 0, 1, 0, 1, 0}));

  const TensorDict cloned = loaded(arrays, {.spec = dial_spec(), .outcomes = false});
  EXPECT_TRUE(test::close(cloned.at("next.done"), {0, 1, 0, 0, 1, 1, 0, 0, 1}));
}

TEST(DataSet, FindsTheEndsOfEpisodesThatNoFlagMarks) {
  NamedTensors arrays = numbered_rows(5);
  arrays["next_observation"] = torch::tensor({1, -7, 3, 4, 5});
  arrays["episode"] = torch::tensor({0, 0, 0, 1, 1});
  const TensorDict steps = loaded(arrays);
  EXPECT_TRUE(test::close(steps.at("next.observation"), {1, -7, 3, 4, 5}));
  EXPECT_TRUE(test::close(steps.at("next.truncated"), {0, 1, 1, 0, 1}));
}

TEST(DataSet, LeavesNoSeamBetweenItsPieces) {
  // With episodes of three rows, the three seams fall at each place within one.
  constexpr int64_t kRows = 420'000;
  NamedTensors arrays = numbered_rows(kRows);
  arrays["truncated"] = torch::arange(kRows).remainder(3) == 2;
  const TensorDict steps = loaded(arrays);
  const torch::Tensor seen = steps.at("observation");
  EXPECT_EQ(steps.numel(), kRows / 3 * 2);
  EXPECT_TRUE(steps.at("next.observation").equal(seen + 1));
  EXPECT_TRUE(steps.at("is_init").equal(seen.remainder(3) == 0));
  EXPECT_TRUE(steps.at("next.done").equal(seen.remainder(3) == 1));
}

TEST(DataSet, AWrongValueNamesItsArrayAndRowAndAddsNothing) {
  const auto refuses = [](const char* name, double value, std::string_view words) {
    NamedTensors arrays = numbered_rows(200'000);
    arrays["terminated"] = torch::zeros({200'000});
    arrays[name][150'000] = value;
    ReplayBuffer buffer({.capacity = 200'000});
    EXPECT_TRUE(test::throws([&] { data_set_of(arrays).add_to(buffer, {dial_spec()}); },
                             {name, "row 150000", words}));
    EXPECT_EQ(buffer.size(), 0);
  };
  refuses("observation", NAN, "NaN");
  refuses("reward", 1e300, "finite");
  refuses("action", 2.1, "2.1");
  refuses("terminated", 2, "true or false");
}

TEST(DataSet, ChecksChoicesAndMasks) {
  const StepLayout layout{
      {{{"observation", Spec::unbounded({1})}, {"action_mask", Spec::unbounded({3}, torch::kBool)}},
       Spec::categorical(3, 1)}};
  NamedTensors arrays = numbered_rows(3);
  arrays["action"] = torch::tensor({1, 3, 2}, torch::kByte);
  EXPECT_TRUE(test::close(loaded(arrays, layout).at("action"), {1, 3}));
  arrays["action_mask"] = torch::eye(3);
  EXPECT_TRUE(test::throws([&] { loaded(arrays, layout); }, {"row 1", "action_mask"}));
  for (const double wrong : {0.0, 1.5, 4.0}) {
    arrays["action"] = torch::tensor({1.0, 2.0, wrong});
    EXPECT_TRUE(test::throws([&] { loaded(arrays, layout); }, {"\"action\" in row 2"}));
  }
}

TEST(DataSet, SuggestsASpec) {
  NamedTensors arrays = {{"Observations", torch::zeros({3, 2})},
                         {"actions", torch::tensor({0.5, -1.0, 2.0})}};
  EXPECT_EQ(data_set_of(arrays).spec().observation, CompositeSpec(Spec::unbounded({2})));
  EXPECT_EQ(data_set_of(arrays).spec().action, Spec::bounded({1}, -1, 2));
  arrays["actions"] = torch::tensor({1, 3, 1}, torch::kShort);
  EXPECT_EQ(data_set_of(arrays).spec().action, Spec::categorical(4));
}

}  // namespace
}  // namespace wick
