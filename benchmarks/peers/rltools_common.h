// What the RLtools peers share. The harness compiles them; CMake does not.
#pragma once

// The order matters: devices, then layers, then models, the optimizer and loops. Without
// nn/operations_cpu_mux.h the dense layers silently use plain loops in place of MKL.
// clang-format off
#include <rl_tools/operations/cpu_mux.h>
#include <rl_tools/rl/environments/pendulum/operations_generic.h>
#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>
#include <rl_tools/nn/operations_cpu_mux.h>
#include <rl_tools/nn/layers/sample_and_squash/operations_generic.h>
#include <rl_tools/nn/layers/standardize/operations_generic.h>
#include <rl_tools/nn_models/mlp_unconditional_stddev/operations_generic.h>
#include <rl_tools/nn_models/mlp/operations_generic.h>
#include <rl_tools/nn_models/sequential/operations_generic.h>
#include <rl_tools/nn/optimizers/adam/operations_generic.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/config.h>
#include <rl_tools/rl/algorithms/sac/loop/core/config.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>
#include <rl_tools/rl/algorithms/sac/loop/core/operations_generic.h>
// clang-format on

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>

#ifndef RL_TOOLS_NN_LAYERS_DENSE_OPERATIONS_CPU_MKL_H
#error "The dense layers must run on MKL: define RL_TOOLS_BACKEND_ENABLE_MKL."
#endif

namespace peer {

namespace rlt = rl_tools;

using Device = rlt::devices::DEVICE_FACTORY<>;
using Index = Device::index_t;
using Rng = Device::SPEC::RANDOM::ENGINE<>;
using Types = rlt::numeric_types::Policy<float>;
using Pendulum =
    rlt::rl::environments::Pendulum<rlt::rl::environments::pendulum::Specification<float, Index>>;

static_assert(Device::DEVICE_ID == rlt::devices::DeviceId::CPU_MKL);

constexpr Index kWidth = PEER_WIDTH;
constexpr Index kBatch = PEER_BATCH;
constexpr Index kSteps = PEER_STEPS;
constexpr int kEvaluationEpisodes = 100;

template <Index kColumns>
using Row = rlt::Tensor<
    rlt::tensor::Specification<float, Index, rlt::tensor::Shape<Index, 1, kColumns>, false>>;

/// The mean return of the actor's deterministic policy.
template <class Actor>
double mean_return(Device& device, Actor& trained, Index seed) {
  using OneRow = typename Actor::template CHANGE_BATCH_SIZE<Index, 1>;
  using Policy = typename OneRow::template CHANGE_CAPABILITY<rlt::nn::capability::Forward<>>;
  Policy policy;
  typename Policy::template State<> memory;
  typename Policy::template Buffer<> buffer;
  rlt::malloc(device, policy);
  rlt::malloc(device, memory);
  rlt::malloc(device, buffer);
  rlt::copy(device, device, trained, policy);

  Rng rng;
  rlt::init(device, rng, seed);
  const rlt::Mode<rlt::mode::Evaluation<>> mode{};
  Pendulum env;
  Pendulum::Parameters parameters;
  Row<Pendulum::Observation::DIM> observation;
  Row<Pendulum::ACTION_DIM> action;
  auto observation_matrix = rlt::matrix_view(device, observation);
  auto action_matrix = rlt::matrix_view(device, action);

  double total = 0;
  for (int episode = 0; episode < kEvaluationEpisodes; ++episode) {
    Pendulum::State state{}, next{};
    rlt::sample_initial_state(device, env, parameters, state, rng);
    for (Index step = 0; step < Pendulum::EPISODE_STEP_LIMIT; ++step) {
      rlt::observe(device, env, parameters, state, Pendulum::Observation{}, observation_matrix,
                   rng);
      rlt::evaluate_step(device, policy, observation, memory, action, buffer, rng, mode);
      // RLtools charges for the torque asked for; Pendulum-v1 for the torque applied.
      rlt::set(action_matrix, 0, 0, std::clamp<float>(rlt::get(action_matrix, 0, 0), -1, 1));
      rlt::step(device, env, parameters, state, action_matrix, next, rng);
      total += rlt::reward(device, env, parameters, state, action_matrix, next, rng);
      state = next;
    }
  }
  return total / kEvaluationEpisodes;
}

/// Runs `PROGRAM [SEED]`, and prints the result as the last line of output.
template <class Config>
int train_and_report(int argc, char** argv) {
  constexpr Index kStepsPerIteration = Config::ENVIRONMENT_STEPS_PER_LOOP_STEP;
  static_assert(kSteps % kStepsPerIteration == 0);
  const Index seed = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;

  Device device;
  const auto loop = std::make_unique<typename Config::template State<Config>>();
  rlt::malloc(device, *loop);
  rlt::init(device, *loop, seed);

  // Counted here because PPO's loop reports its end one iteration late.
  const auto start = std::chrono::steady_clock::now();
  for (Index done = 0; done < kSteps; done += kStepsPerIteration) rlt::step(device, *loop);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double final_return = mean_return(device, rlt::get_actor(*loop), seed + 10'000);
  std::printf("{\"steps\": %zu, \"seconds\": %.6f, \"final_return\": %.3f}\n",
              static_cast<std::size_t>(kSteps), elapsed.count(), final_return);
  return 0;
}

}  // namespace peer
