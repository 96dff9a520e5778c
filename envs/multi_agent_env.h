#pragma once
#include <wick/core/detail/annotate_errors.h>
#include <wick/envs/multi_agent_spec.h>

namespace wick {

namespace detail {
class JointRow;
}

/// What a step of several agents gets.
class MultiAgentInput : public ResetInput {
 public:
  MultiAgentInput(const ResetInput& in, const detail::JointRow& row) : ResetInput(in), row_(row) {}

  /// Whether the agent acts in this step.
  bool acts(int64_t agent) const;
  /// The action of one that does. It is legal, and within its bounds.
  Action action(int64_t agent) const;

 private:
  const detail::JointRow& row_;
};

/// One agent's results. Giving it an observation makes it act in the next step.
class AgentOutput {
 public:
  AgentOutput(const EnvOutput& row, const std::string& name, const Key& first_key)
      : row_(row), name_(name), first_key_(first_key) {}

  /// Any agent may get one at any step. It counts for that agent's latest action.
  double reward = 0;
  bool terminated = false;  // It leaves, and no further reward can follow. It may join again.
  bool truncated = false;   // It leaves, and its future still has value.
  bool waits = false;       // It does not act next, although it has an observation.

  /// Sets the first observation of the group's spec, which must be float32.
  void observe(std::initializer_list<double> values);
  void observe(std::span<const float> values);
  /// The elements of an observation, to be filled in row-major order. T is its spec's type.
  template <class T = float>
  std::span<T> observation(const Key& key = "observation") {
    std::span<T> elements;
    detail::annotate_errors("Agent", name_, [&] { elements = row_.observation<T>(key); });
    is_observed_ = true;
    return elements;
  }
  /// It starts with no action allowed.
  std::span<bool> action_mask() { return observation<bool>("action_mask"); }

 private:
  friend class JointEnv;

  EnvOutput row_;
  const std::string& name_;
  const Key& first_key_;
  bool is_observed_ = false;
};

/// Where `reset` and `step` put their results: `out[agent]` for each agent, and the rest for all.
class MultiAgentOutput {
 public:
  MultiAgentOutput(EnvOutput& whole, std::span<AgentOutput> agents)
      : whole_(whole), agents_(agents) {}

  /// These end the episode for everyone, as in EnvOutput. Nothing else does, but the time limit.
  bool terminated = false, truncated = false, discard = false;

  AgentOutput& operator[](int64_t agent);
  /// Adds to every agent's reward. The episode's return counts it once.
  void reward_all(double reward);
  /// The elements of the spec's `state`.
  template <class T = float>
  std::span<T> state() {
    has_state_ = true;
    return whole_.observation<T>("state");
  }
  /// See EnvOutput::log.
  void log(std::string_view name, double value) { whole_.log(name, value); }

 private:
  friend class JointEnv;

  EnvOutput& whole_;
  std::span<AgentOutput> agents_;
  bool has_state_ = false;
};

/// An environment of several agents, in plain C++. Those that `reset` or `step` gives an
/// observation act in the next step: all of them at once, or one whose turn it is.
///
/// To have its state in checkpoints, also derive it from Stateful; to film it, from Renderable.
class MultiAgentEnv {
 public:
  virtual ~MultiAgentEnv() = default;
  virtual MultiAgentSpec spec() const = 0;
  virtual void reset(const ResetInput& in, MultiAgentOutput& out) = 0;
  virtual void step(const MultiAgentInput& in, MultiAgentOutput& out) = 0;
};

/// A MultiAgentEnv as one Env with the joint spec, so that whatever takes an Env takes it.
class JointEnv : public Env {
 public:
  /// The result is Stateful if `env` is.
  static std::unique_ptr<Env> of(std::unique_ptr<MultiAgentEnv> env);
  ~JointEnv() override;

  MultiAgentEnv& env() const { return *env_; }

  EnvSpec spec() const override { return spec_; }
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;

 protected:
  explicit JointEnv(std::unique_ptr<MultiAgentEnv> env);

 private:
  MultiAgentOutput open(EnvOutput& out);
  void close(const MultiAgentOutput& given, EnvOutput& out);

  std::unique_ptr<MultiAgentEnv> env_;
  EnvSpec spec_;
  std::unique_ptr<detail::JointRow> row_;
  std::vector<AgentOutput> agents_;
};

}  // namespace wick
