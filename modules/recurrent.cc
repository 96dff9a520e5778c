#include <wick/modules/recurrent.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>

namespace wick {

Recurrent::Recurrent(RecurrentOptions options, Rng& rng)
    : TensorDictModule(
          {options.keys.input, options.keys.state, options.keys.is_init, options.keys.continues},
          {Key("next") / options.keys.state, options.keys.output}),
      options_(std::move(options)) {
  const int64_t in = options_.in, size = options_.size;
  TORCH_CHECK_VALUE(in > 0 && size > 0, "A Recurrent needs a positive `in` and `size`, found ", in,
                    " and ", size, ".");
  const int64_t gates = (options_.cell == Cell::kLSTM ? 4 : 3) * size;
  detail::check_weights_fit(static_cast<double>(in + size) * static_cast<double>(gates), "size");
  const double limit = 1 / std::sqrt(static_cast<double>(size));
  const auto draw = [&](const char* name, c10::IntArrayRef shape) {
    return register_parameter(name, uniform(-limit, limit, shape, rng));
  };
  weight_ih_ = draw("weight_ih", {gates, in});
  weight_hh_ = draw("weight_hh", {gates, size});
  bias_ih_ = draw("bias_ih", {gates});
  bias_hh_ = draw("bias_hh", {gates});
}

CompositeSpec Recurrent::state_spec() const {
  return {{options_.keys.state, Spec::unbounded({state_size()}, weight_hh_.scalar_type())}};
}

torch::Tensor Recurrent::stored_state(const TensorDict& batch) const {
  const RecurrentKeys& keys = options_.keys;
  const torch::Tensor* state = batch.find(keys.state);
  TORCH_CHECK_VALUE(
      state, "Expected key \"", keys.state, "\", found only ", batch.keys(),
      ". To act, start from state_spec().zero(), and then pass on what the policy returns "
      "under \"next\". To learn, every network must share the acting policy's recurrent layer.");
  const c10::DimVector shape = detail::join_sizes(batch.batch_size(), state_size());
  TORCH_CHECK_VALUE(state->sizes() == c10::IntArrayRef(shape), "Key \"", keys.state,
                    "\": expected shape ", c10::IntArrayRef(shape), ", found ", state->sizes(),
                    ".");
  torch::Tensor own = state->to(weight_hh_.scalar_type());
  if (!batch.find(keys.is_init)) return own;
  return own.masked_fill(
      per_step(batch, keys.is_init, "the collector").to(torch::kBool).unsqueeze(-1), 0);
}

torch::Tensor Recurrent::advance(const torch::Tensor& gates, const torch::Tensor& state) const {
  const int64_t size = options_.size;
  if (options_.cell == Cell::kGRU) {
    const auto x = gates.split(2 * size, -1),
               h = torch::linear(state, weight_hh_, bias_hh_).split(2 * size, -1);
    const auto reset_and_keep = (x[0] + h[0]).sigmoid().chunk(2, -1);
    const torch::Tensor fresh = (x[1] + reset_and_keep[0] * h[1]).tanh();
    return fresh + reset_and_keep[1] * (state - fresh);
  }
  const auto h_and_c = state.chunk(2, -1);
  const auto g = (gates + torch::linear(h_and_c[0], weight_hh_, bias_hh_)).chunk(4, -1);
  const torch::Tensor c = g[1].sigmoid() * h_and_c[1] + g[0].sigmoid() * g[2].tanh();
  return torch::cat({g[3].sigmoid() * c.tanh(), c}, -1);
}

TensorDict Recurrent::forward(TensorDict batch) {
  const RecurrentKeys& keys = options_.keys;
  const torch::Tensor& input = required(batch, keys.input, "whatever writes it");
  TORCH_CHECK_VALUE(input.dim() == batch.dim() + 1 && input.size(-1) == options_.in,
                    "This Recurrent takes ", options_.in, " features a step, and \"", keys.input,
                    "\" has shape ", input.sizes(), " in a batch of ", batch.batch_size(),
                    ". Set RecurrentOptions::in.");
  const torch::Tensor gates =
      torch::linear(input.to(weight_ih_.scalar_type()), weight_ih_, bias_ih_);
  torch::Tensor state = stored_state(batch);
  if (batch.find(keys.continues)) {
    TORCH_CHECK_VALUE(batch.dim() > 1, "A batch with \"", keys.continues,
                      "\" must be [sequences, time], found ", batch.batch_size(),
                      ". Do not flatten it.");
    torch::Tensor follows = per_step(batch, keys.continues, "wick::cut_sequences");
    if (batch.find(keys.is_init))
      follows = follows.logical_and(per_step(batch, keys.is_init, "the collector").logical_not());
    const auto continues = follows.unsqueeze(-1).unbind(-2);
    const auto each = gates.unbind(-2);
    std::vector<torch::Tensor> states = state.unbind(-2);
    for (size_t t = 0; t < states.size(); ++t)
      states[t] = advance(
          each[t], t == 0 ? states[t] : torch::where(continues[t], states[t - 1], states[t]));
    state = torch::stack(states, -2);
  } else {
    state = advance(gates, state);
  }
  batch.set(out_keys().front(), state).set(keys.output, state.narrow(-1, 0, options_.size));
  return batch;
}

std::shared_ptr<Module> Recurrent::rebuild(Cloner& /*cloner*/) const {
  Rng unused;
  return recurrent(options_, unused);
}

TensorDict cut_sequences(const TensorDict& rollouts, int64_t length) {
  TORCH_CHECK_VALUE(rollouts.dim() == 2 && length > 0,
                    "cut_sequences needs rollouts [envs, time] and a positive length, found ",
                    rollouts.batch_size(), " and ", length, ".");
  const auto flags = [&](const char* key) {
    return per_step(rollouts, key, "the collector").to(torch::kBool);
  };
  const torch::Tensor follows = (flags("next.done").roll(1, 1) | flags("is_init")).logical_not();
  follows.select(1, 0).fill_(false);
  TensorDict steps = TensorDict(rollouts).set("continues", follows.unsqueeze(-1));
  steps = steps.find("discarded") ? steps[flags("discarded").logical_not()] : steps.flatten();

  const int64_t total = steps.numel();
  length = std::clamp<int64_t>(total, 1, length);
  std::vector<int64_t> rows;
  for (int64_t start = 0; start < total; start += length) {
    for (int64_t t = 0; t < length; ++t) rows.push_back(std::min(start, total - length) + t);
  }
  return steps.take(rows).reshape({std::ssize(rows) / length, length});
}

}  // namespace wick
