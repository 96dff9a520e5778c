# PPO on images of Atari's size, with the Nature network. The task is in wick_pixel_tasks.
total_frames: 2_048
env: {name: Pixels84, num_envs: 8}
network:
  shared_trunk: true
  hidden: []
  encoders:
    observation:
      {name: conv, channels: [32, 64, 64], kernels: [8, 4, 3], strides: [4, 2, 1], features: 512}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_coeff: 0.01
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.99, lambda: 0.95}
trainer: {steps: 128, epochs: 4, minibatch_size: 256}
optimizer: {name: adam, lr: 2.5e-4, max_grad_norm: 0.5}
eval: {episodes: 8}  # The default would take as long as the training.
