#pragma once
#include <wick/core/random.h>
#include <wick/core/spec.h>

#include <map>
#include <memory>
#include <span>
#include <string>

namespace wick {

struct MultiAgentSpec;

struct EnvSpec {
  /// One spec, or several under names. A bool leaf named "action_mask" marks the legal actions.
  /// The keys that batches use, such as "reward" and "scale", are refused at the top level.
  CompositeSpec observation;
  Spec action;
  /// Episodes are truncated after this many steps; 0 means never.
  int64_t max_episode_steps = 0;
  /// Set by MultiAgentSpec::joint, if the observations and the action are those of several agents.
  std::shared_ptr<const MultiAgentSpec> agents = {};
};

/// One environment's action.
class Action {
 public:
  /// For a kComposite spec, `as_integers` is `data` again, with its choices as int64.
  Action(const Spec& spec, const void* data, const int64_t* as_integers = nullptr)
      : spec_(&spec), data_(data), as_integers_(as_integers) {}

  /// A part of a composite action: action["gear"].index().
  Action operator[](const Key& name) const;

  /// The choice, for a categorical or one-hot spec. It counts from the spec's start.
  int64_t index() const;
  /// The choices, for a multi-categorical spec.
  std::span<const int64_t> indices() const;
  /// The numbers of a continuous action, in row-major order. They may exceed the spec's bounds,
  /// unless a ClipAction transform is in place.
  std::span<const float> values() const;

 private:
  const Spec* spec_;
  const void* data_;
  const int64_t* as_integers_;
};

struct ResetInput {
  Rng& rng;             // This environment's own stream. Draw from nothing else, and runs repeat.
  int64_t index;        // Its place in the batch.
  bool evaluation;      // Whether the episode scores a policy, instead of training it.
  double progress = 0;  // The share of the run's frames that is done. It is 1 in an evaluation.
};

struct StepInput : ResetInput {
  Action action;
};

/// Mean values by name.
using Metrics = std::map<std::string, double, std::less<>>;

namespace detail {
/// Throws if an observation has a name that batches use for something else, or that a file would
/// not keep.
void check_observation_names(const EnvSpec& spec);
/// Throws if `part` was given an environment of several agents.
void check_one_agent(const EnvSpec& spec, const char* part);
/// Whether the two differ in nothing but bounds.
bool has_same_layout(const Spec& first, const Spec& second);
/// The same for each observation, and for the action.
bool has_same_layout(const EnvSpec& first, const EnvSpec& second);
/// Whether batches use this name at their top level.
bool is_reserved_name(std::string_view name);

struct ObservationColumn {
  Key key;
  torch::Dtype dtype;
  size_t count;  // Elements in one environment's row.
  std::byte* data;
};
struct MetricTotal {
  double sum = 0, count = 0;

  void add(const MetricTotal& more) {
    sum += more.sum;
    count += more.count;
  }
};
using MetricTotals = std::map<std::string, MetricTotal, std::less<>>;
Metrics metric_means(const MetricTotals& totals);
Metrics metric_counts(const MetricTotals& totals);
/// Empties the log of a batch of environments, or of a source of batches.
template <class Logger>
MetricTotals take_totals(Logger& logger) {
  const Metrics counts = logger.logged_counts();
  MetricTotals totals;
  for (const auto& [name, mean] : logger.take_metrics()) {
    const double count = counts.contains(name) ? counts.at(name) : 1;
    totals[name] = {count * mean, count};
  }
  return totals;
}
void add_totals(MetricTotals& totals, const MetricTotals& more);
}  // namespace detail

/// Where `reset` and `step` put their results. Observations go straight into the batch.
class EnvOutput {
 public:
  EnvOutput(std::span<const detail::ObservationColumn> columns, size_t row,
            detail::MetricTotals& metrics)
      : columns_(columns), row_(row), metrics_(metrics) {}

  double reward = 0;
  bool terminated = false;  // The episode ends, and no further reward can follow.
  bool truncated = false;   // The episode is cut off; its future still has value.
  /// The episode is void, as when a simulation blows up. It ends here, its return is not
  /// reported, and trainers skip its steps in the current batch.
  bool discard = false;

  /// Sets the first observation of the spec, which must be float32.
  void observe(std::initializer_list<double> values);
  /// The elements of an observation, to be filled in row-major order. T is its spec's type.
  template <class T = float>
  std::span<T> observation(const Key& key = "observation") {
    return elements_of<T>(column(key));
  }
  std::span<bool> action_mask() { return observation<bool>("action_mask"); }

  /// Adds a value to the run's log, which shows its mean as "env/<name>". Evaluations report it
  /// too.
  void log(std::string_view name, double value);

 private:
  friend class JointEnv;

  const detail::ObservationColumn& column(const Key& key) const;
  static void check_type(const detail::ObservationColumn& column, torch::Dtype dtype);

  template <class T>
  std::span<T> elements_of(const detail::ObservationColumn& column) const {
    check_type(column, c10::CppTypeToScalarType<T>::value);
    return {reinterpret_cast<T*>(column.data) + row_ * column.count, column.count};
  }

  std::span<const detail::ObservationColumn> columns_;
  size_t row_;
  detail::MetricTotals& metrics_;
};

/// A single environment, in plain C++. EnvBatch batches it, counts its time limit and resets it.
/// To have its state in checkpoints, also derive it from Stateful; to film it, from Renderable.
class Env {
 public:
  virtual ~Env() = default;
  virtual EnvSpec spec() const = 0;
  virtual void reset(const ResetInput& in, EnvOutput& out) = 0;
  virtual void step(const StepInput& in, EnvOutput& out) = 0;
};

}  // namespace wick
