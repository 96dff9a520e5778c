// Random network distillation (Burda et al. 2018, arXiv:1810.12894), added to Wick's PPO from
// outside. A predictor learns to match a fixed random network. Its error is large in states that
// it has seldom seen, and is paid as a bonus. Unlike the paper's, the bonus simply joins the
// reward, so there is one critic and one discount.
//
//   rnd_ppo train examples/rnd_ppo.yaml
//   rnd_ppo train examples/rnd_ppo.yaml loss.bonus_coeff=0    # Plain PPO, to compare.
#include <wick/wick.h>

namespace {

struct RNDOptions {
  double bonus_coeff = 0.3;
  double max_novelty = 10;  // The bonus is at most bonus_coeff times this.
  wick::MLPOptions layers = {.out = 16,
                             .hidden = {64},
                             .activation = wick::Activation::kRelu,
                             .init = wick::Init::kOrthogonal};

  void read(const wick::Config& loss, wick::Context& context) {
    context.coefficient(loss, "bonus_coeff", bonus_coeff, wick::kNotNegative);
    loss.read("max_novelty", max_novelty, wick::kPositive);
    const wick::Config predictor = loss.section("predictor");
    predictor.read("hidden", layers.hidden);
    predictor.read("features", layers.out);
    layers.in = context.spec().observation.at("observation").numel();
  }
};

/// All that changes here is in registered modules, so checkpoints have it.
class RNDLoss final : public wick::LossModule {
 public:
  RNDLoss(const std::shared_ptr<wick::LossModule>& ppo, const RNDOptions& options, wick::Rng& rng)
      : ppo_(register_module("ppo", ppo)),
        fixed_(register_module("fixed", wick::mlp(options.layers, rng))),
        predictor_(register_module("predictor", wick::mlp(options.layers, rng))),
        inputs_(register_module("inputs", std::make_shared<wick::Normalizer>(options.layers.in))),
        errors_(register_module("errors", std::make_shared<wick::Normalizer>(1))),
        bonus_coeff_(register_coefficient("bonus_coeff", options.bonus_coeff)),
        max_novelty_(options.max_novelty) {
    for (const torch::Tensor& weight : fixed_->parameters()) weight.set_requires_grad(false);
  }

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    wick::TensorDict terms = ppo_->forward(batch);
    terms.set("loss_predictor", prediction_error(batch).mean());
    terms.set("bonus", wick::per_step(batch, "bonus", "add_bonus").mean());
    return terms;
  }

  std::vector<wick::ParameterGroup> parameter_groups() const override {
    return {{"ppo", ppo_->trainable_parameters()}, {"predictor", predictor_->parameters()}};
  }

  void add_bonus(wick::TensorDict& batch) {
    const torch::NoGradGuard no_grad;
    // A fixed network cannot adapt to its inputs' scale, and would overlook a car's small speeds.
    inputs_->update(batch.at("next.observation"));
    const torch::Tensor error = prediction_error(batch);
    errors_->update(error);
    const torch::Tensor bonus = bonus_coeff_ * (error / error_scale()).clamp_max(max_novelty_);
    batch.set("bonus", bonus);
    batch.set("next.reward", batch.at("next.reward") + bonus);
  }

  /// The deviation of all the errors so far.
  const torch::Tensor& error_scale() const { return errors_->scale(); }

 private:
  /// [*B, 1], as rewards are.
  torch::Tensor prediction_error(const wick::TensorDict& batch) const {
    const torch::Tensor input = inputs_->forward(batch.at("next.observation"));
    return (predictor_->forward(input) - fixed_->forward(input)).square().mean(-1, true);
  }

  std::shared_ptr<wick::LossModule> ppo_;
  std::shared_ptr<wick::MLP> fixed_, predictor_;
  std::shared_ptr<wick::Normalizer> inputs_, errors_;
  torch::Tensor bonus_coeff_;
  double max_novelty_;
};

wick::Agent rnd_agent(const wick::Config& loss, wick::Context& context) {
  wick::Agent agent = context.registry().loss("clip_ppo").build(loss, context);
  RNDOptions options;
  options.read(loss, context);
  const auto rnd = std::make_shared<RNDLoss>(agent.loss, options, context.rng());
  agent.loss = rnd;
  agent.hooks.before_estimate = [rnd](wick::TensorDict& batch) { rnd->add_bonus(batch); };
  agent.hooks.add_metrics = [rnd](wick::Metrics& row) {
    row["error_scale"] = rnd->error_scale().item<double>();
  };
  return agent;
}

}  // namespace

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_loss(
      {.name = "rnd_ppo", .summary = "clip_ppo with a bonus for novelty", .epochs = 4}, rnd_agent);
  return wick::main(argc, argv, registry);
}
