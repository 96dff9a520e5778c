#pragma once
#include <wick/core/fields.h>
#include <wick/core/random.h>
#include <wick/envs/batched_env.h>
#include <wick/replay/detail/priorities.h>
#include <wick/replay/storage.h>

namespace wick {

/// What a sampler will be drawing for.
struct SamplerUse {
  EnvSpec spec;
  /// Gives environments to ask things of, but not to step. It is empty if the run has none.
  std::function<std::shared_ptr<BatchedEnv>()> envs;
  int64_t n_step = 1;
  int64_t window = 1;  // The steps of a sequence, for a recurrent agent.
  std::function<void(const std::string&)> on_note;  // Gets lines for the user. It may be empty.
};

/// Chooses which steps a ReplayBuffer hands out. A new one needs only `draw`. If it keeps anything
/// that changes, list that in `expose`, and checkpoints will have it.
class Sampler : public Stateful {
 public:
  /// The slot of one step, or of the first in a sequence. The storage is not empty.
  virtual int64_t draw(const ReplayStorage& storage, Rng& rng) = 0;
  /// The chance that a draw gives this slot, if it is known.
  virtual std::optional<double> probability(const ReplayStorage& /*storage*/,
                                            int64_t /*slot*/) const {
    return std::nullopt;
  }

  /// An OffPolicyTrainer calls it once, before anything else.
  virtual void set_use(const SamplerUse& /*use*/) {}
  /// Gets each slot that a new step has been written to.
  virtual void on_write(const ReplayStorage& /*storage*/, int64_t /*slot*/) {}
  /// May add to a sample or change it, as with importance weights or other goals. Its rows start
  /// at `slots`.
  virtual void finish(const ReplayStorage& /*storage*/, std::span<const int64_t> /*slots*/,
                      TensorDict& /*sample*/, Rng& /*rng*/) {}

  /// If it says so, `set_priority` gets |td_error| for each row of a sample that is learnt from.
  virtual bool has_priorities() const { return false; }
  virtual void set_priority(int64_t /*slot*/, double /*priority*/) {}

  void expose(State& /*state*/) override {}
};

class UniformSampler : public Sampler {
 public:
  int64_t draw(const ReplayStorage& storage, Rng& rng) override {
    return rng.index(storage.size());
  }
  std::optional<double> probability(const ReplayStorage& storage, int64_t /*slot*/) const override {
    return 1 / static_cast<double>(storage.size());
  }
};

struct PriorityOptions {
  double alpha = 0.6;
  double beta = 0.4;
  double eps = 1e-6;

  Fields fields() {
    return {Field("alpha", alpha, kNotNegative, "With priorities: their exponent.")
                .in_configs(kFraction),
            Field("beta", beta, kNotNegative,
                  "With priorities: the exponent of the importance weights.")
                .in_configs(kFraction),
            {"eps", eps, kNotNegative, "With priorities: added to each."}};
  }
};

/// Schaul et al. 2016 (arXiv:1511.05952): a step is drawn with probability P ∝ (priority + eps)^α,
/// and weighted by (P_min / P)^β. A new step gets the highest priority so far.
class PrioritizedSampler : public Sampler {
 public:
  /// `capacity` is the storage's, and `weight` is the key that the weights go under.
  explicit PrioritizedSampler(int64_t capacity, const PriorityOptions& options = {},
                              Key weight = ReplayKeys().weight);

  int64_t draw(const ReplayStorage& storage, Rng& rng) override;
  std::optional<double> probability(const ReplayStorage& storage, int64_t slot) const override;
  void on_write(const ReplayStorage& storage, int64_t slot) override;
  void finish(const ReplayStorage& storage, std::span<const int64_t> slots, TensorDict& sample,
              Rng& rng) override;
  bool has_priorities() const override { return true; }
  void set_priority(int64_t slot, double priority) override;

  void set_beta(double beta);
  size_t bytes() const { return tree_.memory(); }

  /// "top_priority", and as "priorities" the (priority + eps)^α of each filled slot.
  void expose(State& state) override;

 private:
  std::function<void()> prepare_load(const NamedTensors& saved);

  PriorityOptions options_;
  Key weight_;
  detail::PriorityTree tree_;
  int64_t filled_ = 0;
  double top_priority_ = 1;
};

}  // namespace wick
