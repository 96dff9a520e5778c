# MAPPO on the built-in spread task. A step is of an environment, in which three agents act.
total_frames: 983_040
env: {name: Spread-v0, num_envs: 128, agents: 3}
network: {hidden: [128, 128], activation: tanh}
loss: {name: mappo, critic_coeff: 0.5, loss_critic_type: l2}
estimator: {gamma: 0.99, lambda: 0.95}
trainer: {steps: 128, epochs: 4, minibatch_size: 12_288}
optimizer: {name: adam, lr: 2e-3, max_grad_norm: 0.5}
