#pragma once
#include <wick/modules/mlp.h>
#include <wick/objectives/loss_module.h>

#include <functional>

namespace wick::test {

/// One value of a program: a source of numbers, or a function of earlier values.
struct ProgramStep {
  enum class Kind { kInput, kParameter, kBuffer, kOperator, kNetwork };
  using Function = std::function<torch::Tensor(const std::vector<torch::Tensor>& operands)>;

  /// With no more bits than this, float32 holds a value and every partial sum on the way to it.
  static constexpr int kExactBits = 12;
  static constexpr int kRounded = 100;
  bool exact() const { return bits <= kExactBits; }

  Kind kind = Kind::kOperator;
  std::string text;  // Its operands are called a, b and c.
  std::vector<size_t> operands;
  int bits = 1;  // Each finite element is a multiple of 2^-bits, and at most 2^bits in size.
  Function function;
  std::shared_ptr<MLP> network;
  std::vector<int64_t> shape;
  int64_t choices = 0;     // If positive, the value is int64 indices below this.
  bool reported = false;   // It is a diagnostic.
  bool minimised = false;  // Its mean is a term of the loss.
};

/// Operators with a jump, a kink or a pole are given only exact values, so that rounding never
/// picks the side.
struct Program {
  int64_t rows = 1;
  bool non_finite = false;  // Whether it may meet NaN and infinities.
  std::vector<ProgramStep> steps;

  /// New numbers for a source, and an undefined tensor for any other step.
  torch::Tensor draw(const ProgramStep& step, Rng& rng) const;
  std::vector<torch::Tensor> draw(Rng& rng) const;
  std::string text() const;
};

Program random_program(Rng& rng);

class ProgramLoss final : public LossModule {
 public:
  ProgramLoss(Program program, torch::Dtype dtype);

  /// Copies the program's draws into the parameters and buffers, and returns the rest as a batch.
  TensorDict take(const std::vector<torch::Tensor>& draws);
  TensorDict forward(const TensorDict& batch) override;

  /// Each value that is not exact moves by about this much, in a fixed random direction.
  double jitter = 0;

 private:
  Program program_;
  torch::Dtype dtype_;
  std::vector<torch::Tensor> held_;
};

}  // namespace wick::test
