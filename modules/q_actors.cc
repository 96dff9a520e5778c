#include <wick/modules/q_actors.h>

#include <wick/core/checks.h>

namespace wick {
namespace {

torch::Tensor split_by_action(const torch::Tensor& output, int64_t each, const char* noun) {
  TORCH_CHECK_VALUE(output.dim() > 0 && output.size(-1) % each == 0, "With ", each, " ", noun,
                    ", the network must give ", each,
                    " numbers for each action, and it gave the shape ", output.sizes(), ".");
  return output.unflatten(-1, {each, output.size(-1) / each});
}

}  // namespace

torch::Tensor QValueActor::best_index(const torch::Tensor& values, const TensorDict& batch) const {
  return mask_out(values.detach(), mask(batch)).argmax(-1);
}

torch::Tensor QValueActor::stored_index(const TensorDict& batch, int64_t count) const {
  const torch::Tensor& action = required(batch, action_key(), "the collector");
  if (one_hot_) {
    TORCH_CHECK_VALUE(action.dim() == batch.dim() + 1 && action.size(-1) == count, "Key \"",
                      action_key(), "\": expected one-hot vectors of ", count, ", found the shape ",
                      action.sizes(), ".");
    return action.to(torch::kLong).argmax(-1);
  }
  TORCH_CHECK_VALUE(
      !action.is_floating_point(), "Key \"", action_key(), "\" is ", action.dtype(),
      ", and a Q-value actor needs discrete actions. Use SAC or TD3 for continuous ones.");
  const torch::Tensor choice = per_step(batch, action_key(), "the collector").to(torch::kLong);
  return start_ == 0 ? choice : choice - start_;
}

TensorDict QValueActor::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  auto [output, result] = run(step);
  const torch::Tensor q = values_of(output), index = best_index(q, step);
  return result.set(action_key(), one_hot_ ? wick::one_hot(index, q.size(-1)) : index + start_);
}

std::shared_ptr<Module> QValueActor::rebuild(Cloner& cloner) const {
  return q_actor(cloner(network()), {one_hot_, keys(), start_});
}

DistributionalQValueActor::DistributionalQValueActor(const Network& network,
                                                     DistributionalQValueActorOptions options)
    : QValueActor(network, {options.one_hot, options.keys, options.start}),
      options_(std::move(options)) {
  TORCH_CHECK_VALUE(
      options_.v_min < options_.v_max && std::isfinite(options_.v_max - options_.v_min),
      "v_min must be below v_max, found ", options_.v_min, " and ", options_.v_max,
      ". Set them to the lowest and highest discounted return.");
  check_fields(options_.fields());
  const torch::Tensor atoms =
      torch::linspace(options_.v_min, options_.v_max, options_.atoms, torch::kDouble);
  support_ = register_buffer(
      "support",
      atoms.to(parameter_options(*this).value_or(default_options().dtype(torch::kFloat))));
}

torch::Tensor DistributionalQValueActor::logits_of(const torch::Tensor& output) const {
  return split_by_action(output, options_.atoms, "atoms");
}

torch::Tensor DistributionalQValueActor::values_of(const torch::Tensor& output) const {
  return (logits_of(output).transpose(-1, -2).softmax(-1) * support_).sum(-1);
}

std::shared_ptr<Module> DistributionalQValueActor::rebuild(Cloner& cloner) const {
  return distributional_q_actor(cloner(network()), options_);
}

QuantileQValueActor::QuantileQValueActor(const Network& network,
                                         const QuantileQValueActorOptions& options)
    : QValueActor(network, {options.one_hot, options.keys, options.start}),
      quantiles_(checked(options).quantiles) {}

torch::Tensor QuantileQValueActor::quantiles_of(const torch::Tensor& output) const {
  return split_by_action(output, quantiles_, "quantiles");
}

std::shared_ptr<Module> QuantileQValueActor::rebuild(Cloner& cloner) const {
  return quantile_q_actor(cloner(network()), {quantiles_, one_hot(), keys(), start()});
}

torch::Tensor DuelingHead::forward(const torch::Tensor& value,
                                   const torch::Tensor& advantage) const {
  const torch::Tensor each = split_by_action(advantage, value.size(-1), "values");
  check_same_shape("DuelingHead", {value, each.select(-1, 0)});
  return (value.unsqueeze(-1) - each.mean(-1, true) + each).flatten(-2);
}

std::shared_ptr<Sequence> dueling(const Network& value, const Network& advantage,
                                  const Key& input) {
  const auto v = value.reading({input}, "value_stream"),
             a = advantage.reading({input}, "advantage_stream");
  const auto head = keyed(std::make_shared<DuelingHead>(),
                          {v->out_keys().back(), a->out_keys().back()}, {"output"});
  return std::make_shared<Sequence>(Sequence::Stages{v, a, head},
                                    std::vector<std::string>{"value", "advantage", "join"});
}

}  // namespace wick
