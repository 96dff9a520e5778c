# PPO on 4,096 environments that stay on the device, for ./run gpu-bundle.
total_frames: 6_553_600
env: {name: TensorPendulum-v1, num_envs: 4096}
network: {hidden: [64, 64], activation: relu}
policy: {initial_std: 4}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_bonus: false
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.9, lambda: 0.95}
trainer: {steps: 16, epochs: 4, minibatch_size: 8192}
optimizer: {name: adam, lr: 1e-3}
