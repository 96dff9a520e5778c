seed: 1
device: cpu
threads: 1
fast_path: true
total_frames: 200
env:
  name: CartPole-v1
  num_envs: 1
  max_episode_steps: 500
  clip_rewards: null
  normalize_observations: true
loss:
  name: dqn
  gamma: 0.99
  loss_function: l2
  double_dqn: true
  delay_value: true
  target:
    tau: 1
    period: 100
  normalize_weights: false
network:
  dueling: false
  noisy_sigma: 0
  hidden: [8]
  activation: relu
  init: uniform
exploration:
  epsilon:
    start: 1
    end: 0.02
    frames: 20000
    curve: linear
trainer:
  steps: 4
  warmup_frames: 40
  updates_per_frame: 0.25
  batch_size: 16
  offline: false
replay:
  capacity: 150
  n_step: 5
  prioritized: true
  alpha: 0.6
  beta: 0.4
  eps: 1e-06
  from: null
optimizer:
  name: adam
  lr:
    start: 0.001
    end: 0
    frames: 200
    curve: linear
  beta1: 0.9
  beta2: 0.999
  eps: 1e-08
  amsgrad: false
  weight_decay: 0
  max_grad_norm: 10
eval:
  episodes: 2
log:
  every_frames: 100
checkpoint:
  every_frames: null
  replay: true
init:
  from: null
