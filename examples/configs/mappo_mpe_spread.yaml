# MAPPO on simple_spread_v4, a PettingZoo environment from the package mpe2.
seed: 1
total_frames: 1_000_000
env: {name: "pettingzoo:mpe2.simple_spread_v4", num_envs: 32, normalize_observations: true}
loss: {name: mappo, normalize_value: true, loss_critic_type: l2}
estimator: {gamma: 0.9, lambda: 0.8}
network: {hidden: [128, 128]}
trainer: {steps: 25, epochs: 4, minibatch_size: 600}
optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
