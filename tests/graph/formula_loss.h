#pragma once
#include <tests/support/gears.h>
#include <tests/support/testing.h>

#include <functional>

// A user's loss in one lambda, and ways to hold its plan to autograd's results.
namespace wick::test {

/// After this many calls, the next is a plain replay: it neither records nor checks.
inline constexpr int kCallsToSettle = 5;

/// It has a parameter, `weight`, of {0.5, -1, 2}, and has not been asked to compile.
class FormulaLoss final : public LossModule {
 public:
  using Formula = std::function<TensorDict(FormulaLoss& self, const TensorDict& batch)>;
  explicit FormulaLoss(Formula formula);

  TensorDict forward(const TensorDict& batch) override { return formula_(*this, batch); }
  void expose(State& state) override;

  /// The batch's "x" times the weight, [rows, 3].
  torch::Tensor scaled(const TensorDict& batch) const { return batch.at("x") * weight; }

  using LossModule::noise;
  using LossModule::register_coefficient;
  using LossModule::rng;

  torch::Tensor weight;
  int64_t exposed_count = 0;

 private:
  Formula formula_;
};

std::shared_ptr<FormulaLoss> compiled_formula(FormulaLoss::Formula formula);

/// Terms with the one key "loss".
TensorDict only_loss(const torch::Tensor& value);

/// Standard-normal "x" and "y", each [rows, 3].
TensorDict xy_batch(Rng& rng, int64_t rows = 8);

/// Multiples of ½ from -2 to 2, so that ties are common and short sums are exact.
torch::Tensor halves(c10::IntArrayRef shape, Rng& rng);
/// Whole numbers in [0, count), as int64.
torch::Tensor indices_below(int64_t count, c10::IntArrayRef shape, Rng& rng);

/// Clears the gradients, calls `backward` once, and returns copies of the terms and gradients.
NamedTensors backward_results(LossModule& loss, const TensorDict& batch);
/// The same with the fast path off.
NamedTensors autograd_results(LossModule& loss, const TensorDict& batch);

testing::AssertionResult ran_a_plan(const LossModule& loss);
/// The last `backward` ran without a plan, for a reason that has `cause` in it.
testing::AssertionResult ran_uncompiled(const LossModule& loss, std::string_view cause = {});

/// One call of `backward` gives autograd's results, in whichever gear. The loss has no state.
testing::AssertionResult matches_autograd(LossModule& loss, const TensorDict& batch);
/// It also does so with a plan.
testing::AssertionResult plan_matches_autograd(LossModule& loss, const TensorDict& batch);

/// Two equal losses see the same twelve batches, one of them with the fast path off. After each
/// call they agree in terms, gradients, exposed state, the batch and LibTorch's generator; and the
/// other has run a plan, or has not, as `planned` says.
testing::AssertionResult twins_agree(const std::function<std::shared_ptr<LossModule>()>& make,
                                     bool planned);

}  // namespace wick::test
