# PPO on small images, with MinAtar's network. The task is in wick_pixel_tasks.
total_frames: 98_304
env: {name: Pixels10, num_envs: 64}
network:
  shared_trunk: true
  hidden: []
  encoders:
    observation: {name: conv, channels: [16], kernels: [3], strides: [1], features: 128}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_coeff: 0.01
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.99, lambda: 0.95}
trainer: {steps: 128, epochs: 4, minibatch_size: 1024}
optimizer: {name: adam, lr: 2.5e-4, max_grad_norm: 0.5}
