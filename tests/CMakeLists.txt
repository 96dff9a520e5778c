find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

wick_add_program(wick_tests)
set_target_properties(wick_tests PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_link_libraries(wick_tests PRIVATE GTest::gtest GTest::gmock rapidcheck nlohmann_json::nlohmann_json)
if(wick_has_CUDA_GRAPHS)
  target_link_libraries(wick_tests PRIVATE wick::cuda)
endif()
target_compile_definitions(wick_tests PRIVATE WICK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(folder support kernels core graph envs modules optim objectives replay collectors report
               trainers export config devices reference)
  wick_add_folder(wick_tests ${folder} EXCEPT support/example_start.cc)
endforeach()

configure_file(discover.cmake.in discover.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/discover.cmake)

# Tests that use the programs as a user does. ./run test sets WICK_PYTHON.
file(GLOB scripts scripts/test_*.py)
list(TRANSFORM scripts REPLACE ".*/test_(.*)\\.py" "\\1")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts)
foreach(name IN LISTS scripts)
  add_test(NAME Scripts.${name}
           COMMAND sh -c "exec \"\${WICK_PYTHON:-python3}\" -m pytest -q -p no:cacheprovider \"$0\""
                   ${CMAKE_CURRENT_SOURCE_DIR}/scripts/test_${name}.py)
  set_tests_properties(Scripts.${name} PROPERTIES
    ENVIRONMENT "WICK_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
  if(WICK_SANITIZE)  # pytest's status when a whole file is skipped, as those of the package are.
    set_tests_properties(Scripts.${name} PROPERTIES SKIP_RETURN_CODE 5)
  endif()
endforeach()

add_custom_target(wick_all_tests DEPENDS wick_tests swing_up)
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
add_subdirectory(released)
