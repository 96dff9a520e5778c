#include <wick/modules/recurrent.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>
#include <wick/modules/detail/fused_recurrence.h>
#include <wick/modules/detail/stages.h>

namespace wick {
namespace {

/// The state after one step. `gates` is the input's share, which has no need to wait its turn.
torch::Tensor advance_cell(const torch::Tensor& gates, const torch::Tensor& state,
                           const torch::Tensor& weight_hh, const torch::Tensor& bias_hh) {
  const int64_t size = weight_hh.size(1);
  if (const bool is_gru = gates.size(-1) == 3 * size; is_gru) {
    const auto x = gates.split(2 * size, -1),
               h = torch::linear(state, weight_hh, bias_hh).split(2 * size, -1);
    const auto reset_and_keep = (x[0] + h[0]).sigmoid().chunk(2, -1);
    const torch::Tensor fresh = (x[1] + reset_and_keep[0] * h[1]).tanh();
    return fresh + reset_and_keep[1] * (state - fresh);
  }
  const auto h_and_c = state.chunk(2, -1);
  const auto g = (gates + torch::linear(h_and_c[0], weight_hh, bias_hh)).chunk(4, -1);
  const torch::Tensor c = g[1].sigmoid() * h_and_c[1] + g[0].sigmoid() * g[2].tanh();
  return torch::cat({g[3].sigmoid() * c.tanh(), c}, -1);
}

/// The state after each step of sequences. It takes what `fused_recurrence` does.
torch::Tensor unroll_cell(at::TensorList inputs) {
  const auto gates = inputs[0].unbind(-2), continues = inputs[2].to(torch::kBool).unbind(-2);
  std::vector<torch::Tensor> states = inputs[1].unbind(-2);
  for (size_t t = 0; t < states.size(); ++t) {
    const torch::Tensor before =
        t == 0 ? states[t] : torch::where(continues[t], states[t - 1], states[t]);
    states[t] = advance_cell(gates[t], before, inputs[3], inputs[4]);
  }
  return torch::stack(states, -2);
}

}  // namespace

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
      "under \"next\". To learn, get the state after each step from TDLoss::next_step(batch, "
      "network), and have a MemoryKeeper collect that of a layer which the policy does not run.");
  const c10::DimVector shape = detail::join_sizes(batch.batch_size(), state_size());
  TORCH_CHECK_VALUE(state->sizes() == c10::IntArrayRef(shape), "Key \"", keys.state,
                    "\": expected shape ", c10::IntArrayRef(shape), ", found ", state->sizes(),
                    ".");
  torch::Tensor own = state->to(weight_hh_.scalar_type());
  if (!batch.find(keys.is_init)) return own;
  return own.masked_fill(
      per_step(batch, keys.is_init, "the collector").to(torch::kBool).unsqueeze(-1), 0);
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
    const std::array inputs = {gates, state, follows.unsqueeze(-1).to(gates.scalar_type()),
                               weight_hh_, bias_hh_};
    state = detail::can_fuse_recurrence(inputs) ? detail::fused_recurrence(inputs, unroll_cell)
                                                : unroll_cell(inputs);
  } else {
    state = advance_cell(gates, state, weight_hh_, bias_hh_);
  }
  batch.set(out_keys().front(), state).set(keys.output, state.narrow(-1, 0, options_.size));
  return batch;
}

std::shared_ptr<Module> Recurrent::rebuild(Cloner& /*cloner*/) const {
  Rng unused;
  return recurrent(options_, unused);
}

TensorDict states_after(TensorDictModule& network, TensorDict batch) {
  std::vector<TensorDictModule*> stages = detail::stages_of(network);
  while (!stages.empty() && stages.back()->state_spec().empty()) stages.pop_back();
  if (stages.empty()) return TensorDict({}, batch.batch_size());
  for (TensorDictModule* stage : stages) batch = stage->forward(std::move(batch));
  return batch.nested("next").select(network.state_spec().keys());
}

TensorDict burn_in(const TensorDict& sequences, int64_t steps, const Sequence::Stages& networks) {
  TORCH_CHECK_VALUE(sequences.dim() == 2 && steps >= 0 && steps < sequences.batch_size()[1],
                    "A burn-in of ", steps, " steps needs longer sequences [count, length], found ",
                    sequences.batch_size(), ".");
  if (steps == 0) return sequences;
  using at::indexing::Slice;
  const torch::NoGradGuard no_grad;
  const TensorDict first = sequences.index({Slice(), Slice(0, steps)});
  TensorDict rest = sequences.index({Slice(), Slice(steps)});
  const torch::Tensor follows = per_step(rest, "continues", "the replay buffer").select(1, 0);
  for (const auto& network : networks) {
    for (const auto& [key, after] : states_after(*network, first)) {
      const torch::Tensor stored = rest.at(key);
      const torch::Tensor start =
          torch::where(detail::as_rows_of(follows, stored),
                       after.narrow(1, steps - 1, 1).to(stored.dtype()), stored.narrow(1, 0, 1));
      rest.set(key, torch::cat({start, stored.slice(1, 1)}, 1));
    }
  }
  return rest;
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
