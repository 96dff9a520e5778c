seed: 1
total_frames: 4_000_000  # The agent's steps, each of four frames of the game.
env:
  name: gym:ALE/Pong-v5
  num_envs: 8
  atari: true
  frame_stack: 4
  clip_rewards: 1
network: {hidden: []}  # Images get the convolutional encoder, which ends in 512 features.
loss:
  name: dqn
  gamma: 0.99
  double_dqn: true
  loss_function: smooth_l1
  target: {tau: 1, period: 1_000}
exploration: {epsilon: {start: 1, end: 0.01, frames: 250_000}}
trainer: {steps: 1, warmup_frames: 10_000, updates_per_frame: 0.25, batch_size: 32}
replay: {capacity: 1_000_000, n_step: 3}
optimizer: {name: adam, lr: 1e-4, eps: 1.5e-4, max_grad_norm: 10}
checkpoint: {replay: false}  # It would take gigabytes.
eval: {episodes: 10}
