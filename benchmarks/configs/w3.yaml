# PPO on CartPole, with CleanRL's settings.
total_frames: 499_712
env: {name: CartPole-v1, num_envs: 4}
network: {hidden: [64, 64], activation: tanh}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  clip_value: 0.2
  entropy_coeff: 0.01
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.99, lambda: 0.95}
trainer: {steps: 128, epochs: 4, minibatch_size: 128}
optimizer: {name: adam, lr: 2.5e-4, max_grad_norm: 0.5}
