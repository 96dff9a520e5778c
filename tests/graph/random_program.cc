#include <tests/graph/random_program.h>

#include <tests/graph/formula_loss.h>

#include <cmath>

namespace wick::test {
namespace {

using StepKind = ProgramStep::Kind;

std::string step_name(size_t index) { return "v" + std::to_string(index); }

}  // namespace

torch::Tensor Program::draw(const ProgramStep& step, Rng& rng) const {
  if (step.kind == StepKind::kOperator || step.kind == StepKind::kNetwork) return {};
  if (step.choices > 0) return indices_below(step.choices, step.shape, rng);
  torch::Tensor numbers = halves(step.shape, rng);
  while (non_finite && step.kind == StepKind::kInput && rng.uniform() < 0.5) {
    constexpr std::array kOdd = {NAN, INFINITY, -INFINITY};
    const float odd = kOdd[rng.index(3)];
    numbers.data_ptr<float>()[rng.index(numbers.numel())] = odd;
  }
  return numbers;
}

std::vector<torch::Tensor> Program::draw(Rng& rng) const {
  std::vector<torch::Tensor> all;
  for (const ProgramStep& step : steps) all.push_back(draw(step, rng));
  return all;
}

std::string Program::text() const {
  std::ostringstream out;
  out << rows << " rows" << (non_finite ? ", with NaN and infinities" : "") << "\n";
  for (size_t i = 0; i < steps.size(); ++i) {
    const ProgramStep& step = steps[i];
    out << "  " << step_name(i) << " " << c10::IntArrayRef(step.shape) << " = " << step.text;
    for (size_t k = 0; k < step.operands.size(); ++k) {
      out << (k == 0 ? "   with " : ", ") << "abc"[k] << " = " << step_name(step.operands[k]);
    }
    out << (step.reported ? "   (reported)" : "") << (step.minimised ? "   (loss)" : "") << "\n";
  }
  return out.str();
}

ProgramLoss::ProgramLoss(Program program, torch::Dtype dtype)
    : program_(std::move(program)), dtype_(dtype), held_(program_.steps.size()) {
  for (size_t i = 0; i < held_.size(); ++i) {
    ProgramStep& step = program_.steps[i];
    const auto zeros = [&] {
      return torch::zeros(step.shape, step.choices > 0 ? torch::kLong : dtype);
    };
    if (step.kind == StepKind::kParameter) held_[i] = register_parameter(step_name(i), zeros());
    if (step.kind == StepKind::kBuffer) held_[i] = register_buffer(step_name(i), zeros());
    if (step.kind == StepKind::kNetwork) {
      step.network = wick::clone(step.network);
      step.network->to(dtype);
      register_module(step_name(i), step.network);
    }
  }
}

TensorDict ProgramLoss::take(const std::vector<torch::Tensor>& draws) {
  const torch::NoGradGuard no_grad;
  TensorDict batch({}, {program_.rows});
  for (size_t i = 0; i < held_.size(); ++i) {
    if (held_[i].defined()) held_[i].copy_(draws[i]);
    if (program_.steps[i].kind == StepKind::kInput) batch.set(step_name(i), draws[i]);
  }
  return batch.to(dtype_);
}

TensorDict ProgramLoss::forward(const TensorDict& batch) {
  std::vector<torch::Tensor> values = held_;
  TensorDict terms;
  for (size_t i = 0; i < values.size(); ++i) {
    const ProgramStep& step = program_.steps[i];
    std::vector<torch::Tensor> operands;
    for (const size_t operand : step.operands) operands.push_back(values[operand]);
    torch::Tensor& value = values[i];
    if (step.kind == StepKind::kInput) value = batch.at(step_name(i));
    if (step.kind == StepKind::kOperator) value = step.function(operands);
    if (step.kind == StepKind::kNetwork) value = step.network->forward(operands[0]);
    if (jitter != 0 && !step.exact()) {
      Rng directions(i, "jitter");
      const torch::Tensor error = jitter * normal_like(value, directions);
      value = value * (1 + error) + error;
    }
    if (step.reported) terms.set(step_name(i), value.detach());
    if (step.minimised) terms.set("loss_" + step_name(i), value.mean());
  }
  return terms;
}

}  // namespace wick::test
