#pragma once
#include <wick/core/random.h>
#include <wick/modules/keyed.h>

namespace wick {

enum class Cell { kGRU, kLSTM };

struct RecurrentKeys {
  Key input = "observation";
  Key output = "memory";
  Key state = "recurrent_state";  // Read before a step, and written under "next" for after it.
  Key is_init = "is_init";
  Key continues = "continues";
};

struct RecurrentOptions {
  Cell cell = Cell::kGRU;
  int64_t in = 0;
  int64_t size = 64;
  RecurrentKeys keys;
};

/// A GRU or LSTM, with the equations and parameter names of torch.nn.GRUCell and LSTMCell. Its
/// state is one vector: h, and for an LSTM then c.
///
/// Each step starts from the state that the batch holds for it, or from zeros where `is_init` is
/// set. But where `continues` is set, it starts from the state computed for the step before it
/// along the last batch dimension, and gradients flow back through time.
class Recurrent final : public TensorDictModule {
 public:
  WICK_BUILT_IN

  Recurrent(RecurrentOptions options, Rng& rng);

  TensorDict forward(TensorDict batch) override;
  CompositeSpec state_spec() const override;
  const RecurrentOptions& options() const { return options_; }
  int64_t state_size() const { return (options_.cell == Cell::kLSTM ? 2 : 1) * options_.size; }

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  torch::Tensor stored_state(const TensorDict& batch) const;

  RecurrentOptions options_;
  torch::Tensor weight_ih_, weight_hh_, bias_ih_, bias_hh_;
};

inline std::shared_ptr<Recurrent> recurrent(RecurrentOptions options, Rng& rng) {
  return std::make_shared<Recurrent>(std::move(options), rng);
}

/// What the network remembers after each step of the batch, under the keys of its `state_spec`. Of
/// a Sequence, only the stages up to the last recurrent one run.
TensorDict states_after(TensorDictModule& network, TensorDict batch);

/// Sequences [count, length] without their first `steps`, which only serve to bring the networks'
/// stored states up to date (Kapturowski et al. 2019). No gradient flows through those steps.
TensorDict burn_in(const TensorDict& sequences, int64_t steps, const Sequence::Stages& networks);

/// Cuts rollouts [envs, time] into sequences [count, length] that have "continues". They run on
/// across episodes and environments, and the last overlaps the one before if it must. Steps that
/// are marked "discarded" are left out.
TensorDict cut_sequences(const TensorDict& rollouts, int64_t length);

}  // namespace wick
