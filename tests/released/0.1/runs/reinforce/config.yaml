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
  normalize_rewards: false
collector:
  workers: 0
loss:
  name: reinforce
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
estimator:
  name: td1
  gamma: 0.99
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
