# A convolutional DQN on two stacked frames.
seed: 1
total_frames: 60_000
env: {name: Catch-v0, num_envs: 8, frame_stack: 2}
network:
  encoders:
    observation: {name: conv, channels: [16], kernels: [4], strides: [2], features: 128}
  hidden: []
loss: {name: dqn, gamma: 0.95, double_dqn: true, target: {tau: 1, period: 100}}
exploration: {epsilon: {start: 1, end: 0.05, frames: 20_000}}
trainer: {steps: 1, warmup_frames: 1_000, updates_per_frame: 0.125, batch_size: 64}
replay: {capacity: 30_000, n_step: 4}
optimizer: {name: adam, lr: {start: 3e-3, end: 0}}
