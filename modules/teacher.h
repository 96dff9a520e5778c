#pragma once
#include <wick/core/fields.h>
#include <wick/modules/exploration_base.h>

namespace wick {

struct TeacherOptions {
  Schedule beta = {.start = 1, .end = 0, .frames = 10'000};
  Key label = "teacher_action";

  Fields fields() {
    return {Field("beta", beta, kFraction, "The chance that a step takes the teacher's action.")
                .by_default("1 to 0 over a tenth of the run")};
  }
};

/// Collects for DAgger, Ross et al. 2011 (arXiv:1011.0686): the student acts, or with probability β
/// the teacher, and each step records the teacher's action under `label`, for a BCLoss. Neither
/// explores. The teacher may read observations that the student does not, but has no memory.
class TeacherLabels final : public Exploration {
 public:
  WICK_BUILT_IN

  /// It freezes the teacher.
  TeacherLabels(std::shared_ptr<Policy> student, std::shared_ptr<Policy> teacher,
                TeacherOptions options = {});

  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  std::shared_ptr<Policy> teacher_;
  TeacherOptions options_;
};

}  // namespace wick
