#include <wick/objectives/rnd.h>

#include <wick/core/checks.h>

namespace wick {

int64_t RNDLoss::features(const CompositeSpec& observation) {
  int64_t total = 0;
  for (const auto& [key, spec] : observation) total += Flatten(spec).features();
  return total;
}

RNDLoss::RNDLoss(const Network& predictor, const Network& fixed, const CompositeSpec& observation)
    : predictor_(register_module("predictor", predictor.reading({"observation"}))),
      fixed_(register_module("fixed", fixed.reading({"observation"}))),
      normalizer_(register_module(
          "normalizer", std::make_shared<Normalizer>(features(observation), /*clip=*/5))) {
  TORCH_CHECK_VALUE(predictor.module() != fixed.module(), "RNDLoss needs two separate networks.");
  for (const torch::Tensor& weight : fixed_->parameters()) weight.set_requires_grad(false);
  for (const auto& [key, spec] : observation) {
    inputs_.emplace_back(Key("next") / key, register_module(c10::str("flatten", inputs_.size()),
                                                            std::make_shared<Flatten>(spec)));
  }
  if (const auto weights = parameter_options(*predictor_))
    to(weights->device(), weights->dtype().toScalarType());
}

Keys RNDLoss::in_keys() const {
  Keys keys;
  for (const auto& [key, flatten] : inputs_) keys.push_back(key);
  return keys;
}

torch::Tensor RNDLoss::joined(const TensorDict& batch) const {
  std::vector<torch::Tensor> parts;
  for (const auto& [key, flatten] : inputs_)
    parts.push_back(flatten->forward(required(batch, key, "the collector").detach()));
  return torch::cat(parts, -1);
}

TensorDict RNDLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const TensorDict input({{"observation", normalizer_->forward(joined(batch))}},
                         batch.batch_size());
  const EvalScope frozen(*fixed_);
  const torch::Tensor error = (predictor_->output(input) - fixed_->output(input)).square().mean(-1);
  return {{"loss_predictor", error.mean()}, {"error", error.detach()}};
}

}  // namespace wick
