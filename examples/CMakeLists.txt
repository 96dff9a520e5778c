foreach(name ppo_cartpole dqn_cartpole c51_cartpole sac_pendulum simulator_loop rnd_ppo)
  wick_add_program(${name} ${name}.cc)
endforeach()

# custom_project/ is a project of its own. This target is here so that lint sees its sources.
file(GLOB custom_sources custom_project/*.cc)
add_library(custom_project_sources OBJECT EXCLUDE_FROM_ALL ${custom_sources})
wick_compile_settings(custom_project_sources)
target_link_libraries(custom_project_sources PRIVATE wick::wick Eigen3::Eigen)
target_precompile_headers(custom_project_sources REUSE_FROM wick)

# So are swing_up/ and own_parts/.
wick_add_program(swing_up swing_up/main.cc)
set_target_properties(swing_up PROPERTIES RUNTIME_OUTPUT_DIRECTORY swing_up EXCLUDE_FROM_ALL ON)
foreach(name own_parts dyna)
  wick_add_program(${name} own_parts/${name}.cc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY own_parts EXCLUDE_FROM_ALL ON)
endforeach()
