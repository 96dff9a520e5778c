# PQN on MinAtar's SpaceInvaders, with the settings of Gallici et al. 2025.
seed: 1
total_frames: 5_000_000
env: {name: gym:MinAtar/SpaceInvaders-v1, num_envs: 128}
network:
  hidden: []
  norm: layer
  encoders:
    observation:
      {name: conv, channels_last: true, channels: [16], kernels: [3], strides: [1], features: 128}
loss: {name: pqn}
estimator: {gamma: 0.99, lambda: 0.65}
exploration: {epsilon: {start: 1, end: 0.05, frames: 500_000}}
trainer: {steps: 32, epochs: 2, minibatch_size: 128}
optimizer: {name: radam, lr: {start: 5e-4, end: 0}, max_grad_norm: 10}
eval: {episodes: 100}
