#pragma once
#include <wick/wick.h>

struct RecentOptions {
  double share = 0.5;
  int64_t window = 1000;

  wick::Fields fields() {
    return {{"share", share, wick::kFraction, "The share of draws that are of recent steps."},
            {"window", window, wick::kPositive, "How many of the latest steps are recent."}};
  }
};

/// Draws recent steps more often than the rest.
class RecentSampler final : public wick::Sampler {
 public:
  explicit RecentSampler(const RecentOptions& options) : options_(wick::checked(options)) {}

  int64_t draw(const wick::ReplayStorage& storage, wick::Rng& rng) override {
    if (rng.uniform() >= options_.share) return rng.index(storage.size());
    return storage.slot_of_age(rng.index(std::min(options_.window, storage.size())));
  }

 private:
  RecentOptions options_;
};
