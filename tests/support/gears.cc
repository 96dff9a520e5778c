#include <tests/support/gears.h>

#include <tests/support/devices.h>
#include <tests/support/testing.h>

namespace wick::test {
namespace {

NamedTensors terms_and_gradients(LossModule& loss, const TensorDict& batch, Gear gear) {
  loss.seed(0);
  const TensorDict terms = run_in_gear(loss, batch, gear);
  NamedTensors all;
  for (const auto& [key, term] : terms) all[key.str()] = term.clone();
  for (const auto& [name, gradient] : gradients(loss)) all["the gradient of " + name] = gradient;
  return all;
}

}  // namespace

std::string gear_name(Gear gear) { return "gear " + std::to_string(static_cast<int>(gear)); }

TensorDict run_in_gear(LossModule& loss, const TensorDict& batch, Gear gear) {
  const FastPathScope scope(gear != Gear::kReference);
  loss.zero_grad();
  if (gear == Gear::kDirect) return loss.backward(batch);
  const TensorDict terms = loss.forward(batch);
  total_loss(terms).backward();
  return terms.detach();
}

NamedTensors gradients(const torch::nn::Module& module) {
  NamedTensors all;
  for (const auto& parameter : module.named_parameters()) {
    const torch::Tensor& gradient = parameter.value().grad();
    if (gradient.defined()) all[parameter.key()] = gradient.clone();
  }
  return all;
}

testing::AssertionResult all_close(const NamedTensors& actual, const NamedTensors& expected,
                                   double tolerance) {
  for (const auto& [name, tensor] : expected) {
    if (!actual.contains(name)) return testing::AssertionFailure() << name << " is missing";
    const testing::AssertionResult same = close(actual.at(name), tensor, tolerance);
    if (!same) return testing::AssertionFailure() << name << ": " << same.message();
  }
  for (const auto& [name, tensor] : actual) {
    if (!expected.contains(name)) return testing::AssertionFailure() << name << " is unexpected";
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult gears_agree(LossModule& loss, const TensorDict& batch, double tolerance) {
  const NamedTensors expected = terms_and_gradients(loss, batch, Gear::kReference);
  for (const Gear gear : {Gear::kFused, Gear::kDirect}) {
    const testing::AssertionResult same =
        all_close(terms_and_gradients(loss, batch, gear), expected, tolerance);
    if (!same) return testing::AssertionFailure() << gear_name(gear) << ", " << same.message();
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult ran_on_kernels(const LossModule& loss) {
  const auto& [gear, reason] = loss.last_gear();
  if (gear == Gear::kDirect && loss.operators_without_kernel().empty())
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << gear_name(gear) << ": " << reason;
}

testing::AssertionResult ran_as_device_plan(const LossModule& loss) {
  const auto& [gear, reason] = loss.last_gear();
  if (gear == Gear::kDirect && reason.starts_with(has_sim() ? "off CUDA" : "it is replayed"))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << gear_name(gear) << ": " << reason;
}

}  // namespace wick::test
