foreach(name ppo_cartpole)
  wick_add_program(${name} ${name}.cc)
endforeach()
