seed: 1
total_frames: 100_000
env: {name: CartPole-v1, num_envs: 8}
network: {hidden: [64, 64], activation: tanh}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_coeff: 0
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.98, lambda: 0.8}
trainer: {steps: 32, epochs: 20, minibatch_size: 256}
optimizer: {name: adam, lr: {start: 5e-3, end: 0}, max_grad_norm: 0.5}
