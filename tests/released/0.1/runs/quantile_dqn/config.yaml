seed: 1
device: cpu
threads: 1
fast_path: true
total_frames: 32
env:
  name: CartPole-v1
  num_envs: 2
  max_episode_steps: 500
  frame_stack: 1
  clip_rewards: null
  normalize_observations: false
collector:
  workers: 0
loss:
  name: quantile_dqn
  gamma: 0.99
  double_dqn: false
  delay_value: true
  target:
    tau: 1
    period: 5
  normalize_weights: false
  quantiles: 4
  kappa: 1
network:
  dueling: false
  noisy_sigma: 0
  name: mlp
  hidden: [4, 4]
  activation: tanh
  init: uniform
exploration:
  epsilon:
    start: 1
    end: 0.05
    frames: 3
    curve: linear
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
