#pragma once
#include <wick/wick.h>

struct AdaptiveLrOptions {
  double target_kl = 0.01;
  double factor = 1.2;

  wick::Fields fields() {
    return {{"target_kl", target_kl, wick::kPositive, "How far a batch should move the policy."},
            {"factor", factor, {.low = 1}, "What the learning rate is multiplied or divided by."}};
  }
};

/// Steers PPO's learning rate by how far each batch has moved the policy, and stops learning from
/// a batch that has moved it much too far.
class AdaptiveLr final : public wick::Hook {
 public:
  explicit AdaptiveLr(const AdaptiveLrOptions& options) : options_(wick::checked(options)) {}

  wick::AfterUpdate after_update(wick::TrainingRun& /*run*/, const wick::TensorDict& /*batch*/,
                                 const wick::TensorDict& terms) override {
    kl_ = std::abs(terms.at("kl_approx").item<double>());
    if (kl_ < 4 * options_.target_kl) return wick::AfterUpdate::kGoOn;
    ++batches_cut_;
    return wick::AfterUpdate::kEndBatch;
  }

  void before_batch(wick::TrainingRun& run) override {
    if (run.learner().updates() == 0) return;
    double lr = run.learner().lr();
    if (kl_ > 2 * options_.target_kl) lr /= options_.factor;
    if (kl_ < options_.target_kl / 2) lr *= options_.factor;
    run.learner().set_lr(std::clamp(lr, 1e-5, 3e-3));
  }

  void add_metrics(wick::TrainingRun& /*run*/, wick::Metrics& row) override {
    row["batches_cut"] = static_cast<double>(batches_cut_);
  }

  void expose(wick::State& state) override {
    state.add("kl", kl_);
    state.add("batches_cut", batches_cut_);
  }

 private:
  AdaptiveLrOptions options_;
  double kl_ = 0;  // At the latest update.
  int64_t batches_cut_ = 0;
};
