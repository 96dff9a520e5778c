#include <wick/objectives/q_ensemble.h>
#include <wick/objectives/temperature.h>

#include <tests/support/testing.h>

#include <cmath>

namespace wick {
namespace {

/// Q(s, a) = s + slope · a
std::shared_ptr<Critic> sloped_critic(float slope) {
  return q_critic(std::make_shared<Linear>(torch::tensor({{1.0F, slope}}), torch::zeros({1})));
}

class LossOfParts final : public LossModule {
 public:
  TensorDict forward(const TensorDict& /*batch*/) override { return {}; }

  QEnsemble critics{
      *this, {sloped_critic(2), sloped_critic(-1)}, {.target = TargetRule{.tau = 0.5}}};
  Temperature temperature{*this, {.target_entropy = -1, .alpha_init = 2}};
};

TEST(QEnsemble, ValuesAnActionAndRegressesEachMember) {
  const LossOfParts loss;
  const TensorDict step({{"observation", torch::tensor({{1.0F}, {0.0F}})}}, {2});
  const torch::Tensor values = loss.critics.values(step, torch::tensor({{3.0F}, {1.0F}}));
  EXPECT_TRUE(test::close(values, {7, 2, -2, -1}));
  const torch::Tensor target = torch::tensor({4.0F, 0.0F});
  EXPECT_TRUE(test::close(loss.critics.loss(values, target), {9 + 36, 4 + 1}));
  EXPECT_TRUE(test::close(largest_error(values, target), {6, 2}));
  EXPECT_TRUE(test::throws([&] { loss.critics.loss(values, target.unsqueeze(-1)); }, {"[2, 1]"}));
}

TEST(QEnsemble, FrozenValuesReachOnlyTheAction) {
  const LossOfParts loss;
  const torch::Tensor action = torch::ones({1, 1}).requires_grad_();
  loss.critics.frozen_values({{{"observation", torch::ones({1, 1})}}, {1}}, action)
      .sum()
      .backward();
  EXPECT_TRUE(test::close(action.grad(), {2 - 1}));
  for (const torch::Tensor& weight : loss.parameters()) EXPECT_FALSE(weight.grad().defined());
}

TEST(QEnsemble, ItsOwnerMovesItsTargetsAndGroupsItsWeights) {
  LossOfParts loss;
  loss.named_parameters()["qvalue0.module.bias"].detach().fill_(4);
  loss.after_update({});
  const TensorDict origin({{"observation", torch::zeros({1, 1})}}, {1});
  EXPECT_TRUE(test::close(loss.critics.target_values(origin, torch::zeros({1, 1})), {2, 0}));

  const auto groups = groups_by_child(loss, {loss.critics.parameter_group()});
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].name, "qvalue");
  EXPECT_EQ(groups[0].parameters.size(), 4U);
  EXPECT_EQ(groups[1].name, "log_alpha");
}

TEST(Temperature, RisesWhileTheEntropyIsUnderItsTarget) {
  const LossOfParts loss;
  const torch::Tensor log_prob = torch::tensor({3.0F}).requires_grad_();
  EXPECT_TRUE(test::close(loss.temperature.cost(log_prob), {6}));
  const torch::Tensor term = loss.temperature.loss(log_prob);
  EXPECT_TRUE(test::close(term, {-2 * std::log(2.0)}));
  term.sum().backward();
  EXPECT_TRUE(test::close(loss.temperature.log_alpha().grad(), {-2}));
  EXPECT_FALSE(log_prob.grad().defined());
}

}  // namespace
}  // namespace wick
