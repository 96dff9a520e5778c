#pragma once
#include <wick/objectives/loss_module.h>

#include <gtest/gtest.h>

#include <array>
#include <string>

namespace wick::test {

inline constexpr std::array<Gear, 3> kGears = {Gear::kReference, Gear::kFused, Gear::kDirect};

/// "gear 1" and so on, for SCOPED_TRACE.
std::string gear_name(Gear gear);

/// Clears the gradients, takes new ones, and returns the detached terms. Gears 1 and 2 call
/// `forward`; gear 3 calls `backward`, after which `last_gear` says whether it fell back.
TensorDict run_in_gear(LossModule& loss, const TensorDict& batch, Gear gear);

/// Copies of the gradients that are defined, under their parameters' names.
NamedTensors gradients(const torch::nn::Module& module);

/// The same names on both sides, and each pair `close`.
testing::AssertionResult all_close(const NamedTensors& actual, const NamedTensors& expected,
                                   double tolerance = 1e-5);

/// Gears 2 and 3 give gear 1's terms and gradients. The loss is reseeded for each run, and gear 3
/// runs last.
testing::AssertionResult gears_agree(LossModule& loss, const TensorDict& batch,
                                     double tolerance = 1e-4);

/// Whether the last `backward` ran a plan in which every operator had a kernel.
testing::AssertionResult ran_on_kernels(const LossModule& loss);

/// Whether it ran a plan off the CPU, which on CUDA must be a graph.
testing::AssertionResult ran_as_device_plan(const LossModule& loss);

}  // namespace wick::test
