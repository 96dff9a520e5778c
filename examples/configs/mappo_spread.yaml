# MAPPO on three agents that must cover three landmarks.
seed: 1
total_frames: 2_000_000
env: {name: Spread-v0, num_envs: 128, normalize_observations: true}
loss: {name: mappo, normalize_value: true, loss_critic_type: l2}
estimator: {gamma: 0.95}
network: {hidden: [128, 128]}
trainer: {steps: 25, epochs: 4, minibatch_size: 1200}
optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
