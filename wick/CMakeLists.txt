# Kernels know nothing of LibTorch, so they build while its header is being precompiled.
add_library(wick_kernels STATIC)
wick_compile_settings(wick_kernels)
target_include_directories(wick_kernels PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(wick_kernels PRIVATE hwy::hwy)

set(WICK_HAS_ONNX ${wick_has_ONNX})
set(WICK_HAS_MPI ${wick_has_MPI})
set(WICK_HAS_MUJOCO ${wick_has_MUJOCO})
configure_file(version.h.in include/wick/version.h)

# The program carries the Gymnasium worker's text, so that it needs no file beside it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS envs/detail/gym_worker.py
  envs/detail/wick_spaces.py)
file(READ envs/detail/wick_spaces.py gym_spaces)
file(READ envs/detail/gym_worker.py gym_worker)
file(CONFIGURE OUTPUT include/wick/envs/detail/gym_worker_source.h @ONLY CONTENT [[
#pragma once
namespace wick::detail {
constexpr const char* kGymWorker = R"python(@gym_worker@)python";
constexpr const char* kGymSpaces = R"python(@gym_spaces@)python";
}
]])

add_library(wick STATIC)
add_library(wick::wick ALIAS wick)
wick_compile_settings(wick)
set_target_properties(wick PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(wick PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>)
target_precompile_headers(wick PRIVATE <torch/torch.h>)
target_link_libraries(wick
  PUBLIC wick_kernels wick::libtorch Threads::Threads
  PRIVATE Crc32c::crc32c yaml-cpp::yaml-cpp
          "$<BUILD_INTERFACE:Eigen3::Eigen;nlohmann_json::nlohmann_json;CLI11::CLI11;indicators::indicators>")

if(wick_has_MUJOCO)
  # Public, because a task of the user's own calls MuJoCo too.
  target_link_libraries(wick PUBLIC mujoco::mujoco)
endif()

wick_add_folder(wick_kernels kernels dense.cc distributions.cc elementwise.cc instruction_sets.cc
  map.cc mlp.cc reduce.cc statistics.cc strided.cc)
wick_add_folder(wick core checks.cc communicator.cc device.cc execution.cc key.cc minibatches.cc
  module.cc random.cc running_stats.cc safetensors.cc schedule.cc spec.cc state.cc tensor_dict.cc
  detail/action_parts.cc detail/file.cc detail/file_format.cc detail/fused_rows.cc detail/host.cc
  detail/host_op.cc detail/memory.cc)
wick_add_folder(wick graph detail/compiler.cc detail/expression.cc detail/graph.cc detail/guard.cc
  detail/layout.cc detail/lower.cc detail/memory_map.cc detail/memory_plan.cc detail/module_tree.cc
  detail/operator_step.cc detail/optimize.cc detail/plan.cc detail/program.cc detail/record.cc
  detail/rehearsal.cc detail/rules.cc detail/rules_activations.cc detail/rules_arithmetic.cc
  detail/rules_indexing.cc detail/rules_losses.cc detail/rules_reductions.cc detail/schedule.cc
  detail/steps.cc detail/substitutes.cc detail/tape.cc detail/watch.cc)
wick_add_folder(wick envs batched_env.cc check_env.cc classic_control.cc env.cc env_batch.cc
  frame_stack.cc gymnasium.cc locomotion.cc mujoco.cc small_tasks.cc transforms.cc
  detail/child_process.cc detail/gym_process.cc detail/gym_workers.cc detail/python.cc)
wick_add_folder(wick modules actors.cc composite_actor.cc critic.cc deterministic_actor.cc
  distributions.cc encoders.cc exploration.cc exploration_base.cc keyed.cc linear.cc mlp.cc
  noisy_linear.cc normalizer.cc policy.cc policy_file.cc q_actors.cc recurrent.cc units.cc
  detail/action_bounds.cc detail/action_noise.cc detail/action_range.cc detail/architecture.cc
  detail/built_in.cc detail/fused_mlp.cc detail/noisy_layers.cc detail/normal_head.cc
  detail/rebuild.cc detail/stages.cc)
wick_add_folder(wick optim optimizer.cc optimizers.cc)
wick_add_folder(wick objectives check_loss.cc dqn.cc estimators.cc functional.cc iql.cc
  loss_module.cc policy_gradient.cc ppo.cc returns.cc sac.cc td3.cc td_loss.cc detail/built_in.cc
  detail/critic_values.cc detail/ensemble_loss.cc detail/finite_differences.cc
  detail/gradient_checks.cc detail/loss_probe.cc detail/operator_checks.cc detail/operator_log.cc
  detail/q_learning_loss.cc detail/soft_loss.cc detail/standardization.cc detail/target.cc)
wick_add_folder(wick replay replay_buffer.cc detail/frame_pool.cc detail/frame_store.cc
  detail/priorities.cc detail/ring.cc)
wick_add_folder(wick collectors async_collector.cc collector.cc episodes.cc evaluate.cc
  detail/acting.cc detail/agent_rows.cc detail/recorder.cc detail/row_rollout.cc
  detail/step_record.cc detail/trajectories.cc detail/workers.cc)
if(wick_has_MPI)
  # Without MPI's compiler flags, which would stop programs from sharing the precompiled header.
  target_link_libraries(wick PRIVATE $<LINK_ONLY:MPI::MPI_CXX>)
  # As a target, these headers are searched after LibTorch's: their folder may hold another one.
  add_library(wick::mpi_headers INTERFACE IMPORTED)
  target_include_directories(wick::mpi_headers INTERFACE ${MPI_CXX_INCLUDE_DIRS})
  target_link_libraries(wick PRIVATE $<BUILD_INTERFACE:wick::mpi_headers>)
endif()
wick_add_folder(wick distributed mpi.cc)
wick_add_folder(wick trainers checkpoint.cc embedded_agent.cc learner.cc off_policy.cc on_policy.cc
  trainer.cc detail/across_ranks.cc detail/best_policy.cc
  detail/chart.cc detail/chart_axis.cc detail/curves.cc
  detail/event_file.cc detail/metrics_csv.cc detail/metrics_csv_reader.cc detail/normalizers.cc
  detail/printable.cc detail/rank_checkpoint.cc detail/run_folder.cc detail/svg_text.cc
  detail/trainer_evaluation.cc detail/trainer_state.cc)
wick_add_folder(wick export export.cc detail/action_ports.cc detail/buffers.cc
  detail/c_statements.cc detail/c_text.cc detail/c_writer.cc detail/elements.cc detail/fold.cc
  detail/graph.cc detail/obstacle.cc detail/one_step.cc detail/policy_graph.cc)
if(wick_has_ONNX)
  # A library of its own, so that it never sees the older protobuf among LibTorch's headers.
  add_library(wick_onnx OBJECT)
  target_sources(wick_onnx PRIVATE export/detail/onnx_file.cc export/detail/onnx_writer.cc)
  wick_compile_settings(wick_onnx)
  target_include_directories(wick_onnx PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/include)
  target_link_libraries(wick_onnx PRIVATE ONNX::onnx protobuf::libprotobuf)
  target_sources(wick PRIVATE $<TARGET_OBJECTS:wick_onnx>)
  target_link_libraries(wick PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
endif()
wick_add_folder(wick cli config.cc context.cc main.cc registry.cc detail/built_in_envs.cc
  detail/commands.cc detail/document.cc detail/env_recipe.cc detail/front.cc detail/gym_config.cc
  detail/inputs.cc detail/loop_config.cc detail/mujoco_config.cc detail/network_builder.cc
  detail/off_policy_losses.cc detail/on_policy_losses.cc detail/optimizer_config.cc
  detail/plot_command.cc detail/policy_commands.cc detail/progress.cc detail/recipe.cc
  detail/resume_config.cc detail/run_groups.cc detail/seed_jobs.cc detail/seed_options.cc
  detail/seed_plan.cc detail/seed_process.cc detail/seed_results.cc detail/seed_set.cc
  detail/signals.cc detail/sources.cc detail/spelling.cc detail/unknown_key.cc)

add_executable(wick_program main.cc)
add_executable(wick::program ALIAS wick_program)
wick_compile_settings(wick_program)
set_target_properties(wick_program PROPERTIES OUTPUT_NAME wick RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(wick_program PRIVATE wick::wick)
# The parser of arguments takes long to compile and seldom changes.
set_source_files_properties(cli/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
