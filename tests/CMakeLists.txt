find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

wick_add_program(wick_tests)
set_target_properties(wick_tests PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_link_libraries(wick_tests PRIVATE GTest::gtest GTest::gmock rapidcheck nlohmann_json::nlohmann_json)
target_compile_definitions(wick_tests PRIVATE WICK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

wick_add_folder(wick_tests support devices.cc gears.cc main.cc testing.cc thread_ranks.cc)
wick_add_folder(wick_tests kernels dense_test.cc elementwise_test.cc mlp_test.cc)
wick_add_folder(wick_tests core action_spec_test.cc execution_test.cc memory_limit_test.cc
  module_test.cc random_test.cc safetensors_test.cc small_parts_test.cc spec_test.cc
  tensor_dict_property_test.cc tensor_dict_test.cc)
wick_add_folder(wick_tests graph effects_test.cc elementwise_test.cc formula_loss.cc guards_test.cc
  limits_test.cc members_test.cc operator_case.cc program_builder.cc program_rules.cc random_program.cc
  random_program_test.cc rollouts_test.cc shaped_operators_test.cc torch_modules_test.cc
  varying_rows_test.cc)
wick_add_folder(wick_tests envs check_env_test.cc env_batch_test.cc frame_stack_test.cc
  mujoco_test.cc small_tasks_test.cc transforms_test.cc)
wick_add_folder(wick_tests modules actors_test.cc distributions_test.cc encoders_test.cc
  exploration_test.cc keyed_test.cc mlp_test.cc multi_categorical_test.cc policy_file_test.cc
  q_actors_test.cc recurrent_test.cc units_test.cc)
wick_add_folder(wick_tests optim optimizers_test.cc)
wick_add_folder(wick_tests objectives actor_critic_test.cc check_loss_test.cc dqn_test.cc
  functional_test.cc fused_formulas_test.cc inner_losses_test.cc loss_module_test.cc
  planned_policy_gradient_test.cc planned_td_test.cc policy_gradient_test.cc returns_test.cc
  target_test.cc units_test.cc)
wick_add_folder(wick_tests replay frames_test.cc priorities_test.cc replay_buffer_test.cc
  sequences_test.cc)
wick_add_folder(wick_tests collectors async_collector_test.cc collector_test.cc evaluate_test.cc)
wick_add_folder(wick_tests trainers background_test.cc checkpoint_test.cc composite_test.cc
  curves_test.cc embedded_agent_test.cc hooks_test.cc kept_threads_test.cc memory_test.cc
  off_policy_test.cc on_policy_test.cc ranks_test.cc statistics_test.cc)
wick_add_folder(wick_tests export export_test.cc)
wick_add_folder(wick_tests devices losses_test.cc parts_test.cc trainers_test.cc)
wick_add_folder(wick_tests reference envs.cc estimators.cc off_policy.cc on_policy.cc
  reference_file.cc reference_test.cc)

configure_file(discover.cmake.in discover.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/discover.cmake)

# Tests that use the programs as a user does. ./run test sets WICK_PYTHON.
foreach(name action_masks action_spaces action_units async bench command_line compile
             damaged_files docs edited_files editions eval evaluation examples export extending
             gymnasium init_from instruction_sets layers messages mpi mujoco observations
             off_policy_configs offline package paths pixels_and_memory python_weights resume
             run_notes run_script saved_formats seeds seeing_a_run side_by_side spreadsheets stopping)
  add_test(NAME Scripts.${name}
           COMMAND sh -c "exec \"\${WICK_PYTHON:-python3}\" -m pytest -q -p no:cacheprovider \"$0\""
                   ${CMAKE_CURRENT_SOURCE_DIR}/scripts/test_${name}.py)
  set_tests_properties(Scripts.${name} PROPERTIES ENVIRONMENT WICK_BUILD=${PROJECT_BINARY_DIR})
endforeach()

add_custom_target(wick_all_tests DEPENDS wick_tests)
foreach(tool extended_wick mujoco_rollout policy_actions two_rank_update)
  wick_add_program(${tool} tools/${tool}.cc)
  set_target_properties(${tool} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(wick_all_tests ${tool})
endforeach()

# The examples that do not go through wick::main, linked again so as to read WICK_INSTRUCTION_SET.
add_library(example_start OBJECT EXCLUDE_FROM_ALL support/example_start.cc)
wick_compile_settings(example_start)
target_link_libraries(example_start PRIVATE wick::wick)
foreach(name ppo_cartpole dqn_cartpole c51_cartpole sac_pendulum simulator_loop)
  wick_add_program(example_${name} $<TARGET_OBJECTS:${name}> $<TARGET_OBJECTS:example_start>)
  set_target_properties(example_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(wick_all_tests example_${name})
endforeach()

if(wick_has_MPI)
  wick_add_program(mpi_host tools/mpi_host.cc)
  set_target_properties(mpi_host PROPERTIES EXCLUDE_FROM_ALL ON)
  add_library(mpi_host_headers INTERFACE IMPORTED)
  target_include_directories(mpi_host_headers INTERFACE ${MPI_CXX_INCLUDE_DIRS})
  target_link_libraries(mpi_host PRIVATE mpi_host_headers)
  add_dependencies(wick_all_tests mpi_host)
endif()
include(docs.cmake)
add_subdirectory(fuzz)
