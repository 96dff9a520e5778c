foreach(name ppo_cartpole dqn_cartpole c51_cartpole sac_pendulum)
  wick_add_program(${name} ${name}.cc)
endforeach()
