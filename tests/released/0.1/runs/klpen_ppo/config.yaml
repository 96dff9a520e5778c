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
  normalize_rewards: false
collector:
  workers: 0
loss:
  name: klpen_ppo
  dtarg: 0.01
  beta: 1
  increment: 2
  decrement: 0.5
  entropy_bonus: true
  entropy_coeff: 0.01
  samples_mc_entropy: 1
  critic_coeff: 1
  loss_critic_type: smooth_l1
  clip_value: null
  normalize_advantage: false
  separate_losses: false
  reduction: mean
network:
  shared_trunk: false
  name: mlp
  hidden: [4, 4]
  activation: tanh
  init: orthogonal
policy:
  distribution: normal
  initial_std: 1
estimator:
  name: gae
  gamma: 0.99
  lambda: 0.95
  average_gae: false
trainer:
  steps: 4
  epochs: 2
  minibatch_size: null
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
init:
  from: null
