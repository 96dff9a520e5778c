#include <wick/modules/teacher.h>

#include <wick/core/checks.h>
#include <wick/core/execution.h>

namespace wick {

TeacherLabels::TeacherLabels(std::shared_ptr<Policy> student, std::shared_ptr<Policy> teacher,
                             TeacherOptions options)
    : Exploration(std::move(student)),
      teacher_(register_module("teacher", not_null(std::move(teacher), "DAgger needs a teacher."))),
      options_(checked(std::move(options))) {
  TORCH_CHECK_VALUE(teacher_->state_spec().empty(),
                    "The teacher is recurrent. Train one that reads the whole state instead.");
  for (const torch::Tensor& weight : teacher_->parameters()) weight.set_requires_grad(false);
}

TensorDict TeacherLabels::explore(const TensorDict& step, Rng& rng) {
  const TensorDict result = policy()->act(step).with_batch_size(step.batch_size());
  const torch::Tensor& own = result.at(action_key());
  const torch::Tensor label = teacher_->act(step).at(teacher_->action_key());
  check_same_shape("The teacher's and the student's actions", {label, own});
  const DeviceScope beside_step(own.device());
  torch::Tensor follows = uniform(0.0, 1.0, step.batch_size(), rng) <
                          live_scalar([this] { return options_.beta(frames()); });
  if (own.dim() > follows.dim()) follows = follows.unsqueeze(-1);
  return replacing(result, torch::where(follows, label, own)).set(options_.label, label);
}

std::shared_ptr<Module> TeacherLabels::rebuild(Cloner& cloner) const {
  return std::make_shared<TeacherLabels>(cloner(policy()), cloner(teacher_), options_);
}

}  // namespace wick
