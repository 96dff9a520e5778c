#include <tests/graph/formula_loss.h>

namespace wick::test {
namespace {

NamedTensors results_and_effects(LossModule& loss, const TensorDict& original, uint64_t seed) {
  const TensorDict batch = original.clone();
  torch::manual_seed(seed);
  NamedTensors all = backward_results(loss, batch);
  all["LibTorch's next draw"] = torch::rand({4});
  for (const auto& [name, tensor] : state_dict(loss)) all["the state " + name] = tensor.clone();
  for (const auto& [key, leaf] : batch) all["the batch's " + key.str()] = leaf;
  return all;
}

}  // namespace

FormulaLoss::FormulaLoss(Formula formula)
    : weight(register_parameter("weight", torch::tensor({0.5F, -1.0F, 2.0F}))),
      formula_(std::move(formula)) {}

void FormulaLoss::expose(State& state) {
  LossModule::expose(state);
  state.add("count", exposed_count);
}

std::shared_ptr<FormulaLoss> compiled_formula(FormulaLoss::Formula formula) {
  auto loss = std::make_shared<FormulaLoss>(std::move(formula));
  loss->compile();
  return loss;
}

TensorDict only_loss(const torch::Tensor& value) { return TensorDict().set("loss", value); }

TensorDict xy_batch(Rng& rng, int64_t rows) {
  return TensorDict({{"x", wick::normal(0.0, 1.0, {rows, 3}, rng)},
                     {"y", wick::normal(0.0, 1.0, {rows, 3}, rng)}},
                    {rows});
}

torch::Tensor indices_below(int64_t count, c10::IntArrayRef shape, Rng& rng) {
  torch::Tensor all = torch::empty(shape, torch::kLong);
  std::generate_n(all.data_ptr<int64_t>(), all.numel(), [&] { return rng.index(count); });
  return all;
}

torch::Tensor halves(c10::IntArrayRef shape, Rng& rng) {
  return (indices_below(9, shape, rng) - 4).to(torch::kFloat) / 2;
}

NamedTensors backward_results(LossModule& loss, const TensorDict& batch) {
  loss.zero_grad();
  NamedTensors all;
  for (const auto& [key, term] : loss.backward(batch)) all[key.str()] = term.clone();
  for (const auto& [name, gradient] : gradients(loss)) all["the gradient of " + name] = gradient;
  return all;
}

NamedTensors autograd_results(LossModule& loss, const TensorDict& batch) {
  const FastPathScope off(false);
  return backward_results(loss, batch);
}

testing::AssertionResult ran_a_plan(const LossModule& loss) {
  if (loss.last_gear().gear == Gear::kDirect) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no plan ran: " << loss.last_gear().reason;
}

testing::AssertionResult ran_uncompiled(const LossModule& loss, std::string_view cause) {
  const GearReport& report = loss.last_gear();
  if (report.gear == Gear::kDirect) return testing::AssertionFailure() << "a plan ran";
  if (report.reason.empty() || report.reason.find(cause) == std::string_view::npos) {
    return testing::AssertionFailure() << "no \"" << cause << "\" in: " << report.reason;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches_autograd(LossModule& loss, const TensorDict& batch) {
  const NamedTensors expected = autograd_results(loss, batch);
  return all_close(backward_results(loss, batch), expected, 1e-4);
}

testing::AssertionResult plan_matches_autograd(LossModule& loss, const TensorDict& batch) {
  const testing::AssertionResult same = matches_autograd(loss, batch);
  return same ? ran_a_plan(loss) : same;
}

testing::AssertionResult twins_agree(const std::function<std::shared_ptr<LossModule>()>& make,
                                     bool planned) {
  torch::manual_seed(1);
  const auto fast = make();
  torch::manual_seed(1);
  const auto plain = make();
  Rng rng(1);
  for (uint64_t call = 0; call < 12; ++call) {
    const TensorDict batch = xy_batch(rng);
    const NamedTensors actual = results_and_effects(*fast, batch, call);
    const FastPathScope off(false);
    testing::AssertionResult same =
        all_close(actual, results_and_effects(*plain, batch, call), 1e-4);
    if (same) same = planned ? ran_a_plan(*fast) : ran_uncompiled(*fast);
    if (!same) return testing::AssertionFailure() << "call " << call << ", " << same.message();
  }
  return testing::AssertionSuccess();
}

}  // namespace wick::test
