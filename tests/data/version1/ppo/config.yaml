seed: 1
device: cpu
threads: 1
fast_path: true
total_frames: 256
env:
  name: Pendulum-v1
  num_envs: 4
  max_episode_steps: 200
  clip_actions: true
  clip_rewards: null
  normalize_observations: true
  normalize_rewards: true
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_bonus: true
  entropy_coeff: 0
  samples_mc_entropy: 1
  critic_coeff: 0.5
  loss_critic_type: smooth_l1
  clip_value: null
  normalize_advantage: true
  separate_losses: false
  reduction: mean
network:
  hidden: [8]
  activation: relu
  init: orthogonal
  shared_trunk: false
policy:
  distribution: normal
  initial_std: 2
estimator:
  name: gae
  gamma: 0.9
  lambda: 0.95
  average_gae: false
trainer:
  steps: 16
  epochs: 6
  minibatch_size: 32
optimizer:
  name: adam
  lr:
    start: 0.001
    end: 0
    frames: 256
    curve: linear
  beta1: 0.9
  beta2: 0.999
  eps: 1e-08
  amsgrad: false
  weight_decay: 0
  max_grad_norm: 0.5
eval:
  episodes: 2
log:
  every_frames: 128
checkpoint:
  every_frames: null
init:
  from: null
