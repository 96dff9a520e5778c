seed: 1
device: cpu
threads: 1
fast_path: true
total_frames: 32
env:
  name: Pendulum-v1
  num_envs: 2
  max_episode_steps: 200
  frame_stack: 1
  clip_actions: true
  clip_rewards: null
  normalize_observations: false
collector:
  workers: 0
loss:
  name: iql
  gamma: 0.99
  loss_function: l2
  target:
    tau: 0.005
    period: 1
  normalize_weights: false
  temperature: 3
  expectile: 0.7
  num_qvalue_nets: 2
policy:
  min_std: 0.01
  initial_std: 1
network:
  name: mlp
  hidden: [4, 4]
  activation: tanh
  init: uniform
trainer:
  steps: 1
  warmup_frames: 16
  updates_per_frame: 0.5
  batch_size: 8
  offline: false
replay:
  capacity: 40
  n_step: 1
  prioritized: false
  from: null
optimizer:
  name: adam
  lr: 0.01
  beta1: 0.9
  beta2: 0.999
  eps: 0.0001
  amsgrad: false
  weight_decay: 0
  max_grad_norm: null
eval:
  episodes: 0
  every_frames: null
  fresh_envs: true
log:
  every_frames: 16
checkpoint:
  every_frames: null
  replay: true
init:
  from: null
