#pragma once
#include <wick/trainers/detail/symptoms.h>

#include <array>

namespace wick::detail {

/// The signs of a run that is going wrong. Each is reported once, with the key to change.
class Warnings final : public Stateful {
 public:
  /// A run at one row of its log.
  struct Checkup {
    const Metrics& row;
    const TensorDict& batch;  // The latest that was collected.
    const Agent& agent;
    const EnvSpec& spec;
    double progress;
    bool is_last, normalizes;
  };

  Symptoms& symptoms() { return symptoms_; }
  /// Those that are new.
  std::vector<std::string> check(const Checkup& run);

  void expose(State& state) override;

 private:
  using Warning = std::optional<std::string>;
  Warning uneven_inputs(const Checkup& run);
  Warning saturated_actions(const Checkup& run);
  Warning collapsed_entropy(const Checkup& run);
  Warning runaway_temperature(const Checkup& run);
  Warning runaway_values(const Checkup& run);
  Warning constant_return(const Checkup& run);

  Symptoms symptoms_;
  std::array<bool, 6> given_{};
  double first_entropy_ = 0, first_alpha_ = 0;  // 0 until one is logged.
  double last_explored_ = 0;  // The run's progress when its entropy was last sound.
};

}  // namespace wick::detail
