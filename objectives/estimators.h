#pragma once
#include <wick/core/fields.h>
#include <wick/modules/actors.h>
#include <wick/modules/critic.h>
#include <wick/objectives/returns.h>

#include <mutex>

namespace wick {

namespace detail {
class CriticValues;
}

struct EstimatorKeys {
  Key next = "next";  // The branch that holds the observations after each step.
  Key reward = "next.reward";
  Key terminated = "next.terminated";
  Key done = "next.done";
  Key value = "state_value";
  Key next_value = "next.state_value";
  Key advantage = "advantage";
  Key value_target = "value_target";
};

/// Adds advantages and value targets to rollouts, whose last batch dimension is time. Its networks
/// run in evaluation mode.
class ValueEstimator {
 public:
  virtual ~ValueEstimator() = default;

  /// The batch with values, next values, advantages and value targets, each [*B, 1] and detached.
  /// For a critic with a ValueNorm it also has the values as the network gave them, under their
  /// `normalized_key`.
  TensorDict operator()(TensorDict batch) const;
  double gamma() const { return gamma_; }

 protected:
  /// With a null critic, values and next values are read from the batch.
  ValueEstimator(std::shared_ptr<Critic> critic, double gamma, EstimatorKeys keys);
  virtual Estimate estimate(const Trajectory& steps, const TensorDict& batch) const = 0;

 private:
  std::shared_ptr<ValueNorm> norm_;
  std::shared_ptr<detail::CriticValues> critic_;
  double gamma_;
  EstimatorKeys keys_;
};

struct GAEOptions {
  double gamma = 0.99;
  double lambda = 0.95;
  bool average_gae = false;
  EstimatorKeys keys;

  Fields fields() {
    return {{"gamma", gamma, kFraction, "The discount."},
            {"lambda", lambda, kFraction,
             "0 trusts the critic after one step, and 1 uses every reward."},
            {"average_gae", average_gae, "Standardise the advantages of the whole batch."}};
  }
};

class GAE final : public ValueEstimator {
 public:
  explicit GAE(std::shared_ptr<Critic> critic, const GAEOptions& options = {});

 private:
  Estimate estimate(const Trajectory& steps, const TensorDict& batch) const override;
  double lambda_;
  bool average_;
};

struct TDLambdaOptions {
  double gamma = 0.99;
  double lambda = 0.95;
  EstimatorKeys keys;

  Fields fields() {
    return {{"gamma", gamma, kFraction, "The discount."},
            {"lambda", lambda, kFraction,
             "0 trusts the critic after one step, and 1 uses every reward."}};
  }
};

class TDLambdaEstimator : public ValueEstimator {
 public:
  explicit TDLambdaEstimator(std::shared_ptr<Critic> critic, const TDLambdaOptions& options = {});

 private:
  Estimate estimate(const Trajectory& steps, const TensorDict& batch) const override;
  double lambda_;
};

struct TDOptions {
  double gamma = 0.99;
  EstimatorKeys keys;

  Fields fields() { return {{"gamma", gamma, kFraction, "The discount."}}; }
};

/// One step, then the critic.
class TD0Estimator final : public TDLambdaEstimator {
 public:
  explicit TD0Estimator(std::shared_ptr<Critic> critic, const TDOptions& options = {})
      : TDLambdaEstimator(std::move(critic), {options.gamma, 0, options.keys}) {}
};

/// Every reward to the end of the episode or the batch, then the critic.
class TD1Estimator final : public TDLambdaEstimator {
 public:
  explicit TD1Estimator(std::shared_ptr<Critic> critic, const TDOptions& options = {})
      : TDLambdaEstimator(std::move(critic), {options.gamma, 1, options.keys}) {}
};

struct VTraceOptions {
  double gamma = 0.99;
  double rho_thresh = 1;
  double c_thresh = 1;
  EstimatorKeys keys;

  Fields fields() {
    return {{"gamma", gamma, kFraction, "The discount."},
            {"rho_thresh", rho_thresh, kPositive, "The limit on importance weights in the errors."},
            {"c_thresh", c_thresh, kPositive, "The limit on them in the trace."}};
  }
};

/// Corrects for actions that an older policy took, by scoring them under `actor`.
class VTrace final : public ValueEstimator {
 public:
  VTrace(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
         const VTraceOptions& options = {});

 private:
  Estimate estimate(const Trajectory& steps, const TensorDict& batch) const override;
  std::shared_ptr<Actor> actor_;
  std::shared_ptr<detail::graph::CompilerPool> plans_;
  std::shared_ptr<std::mutex> modes_mutex_ = std::make_shared<std::mutex>();
  double rho_thresh_, c_thresh_;
};

}  // namespace wick
