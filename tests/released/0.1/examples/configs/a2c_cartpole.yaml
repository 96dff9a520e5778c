seed: 1
total_frames: 500_000
env: {name: CartPole-v1, num_envs: 16, normalize_observations: true, normalize_rewards: true}
network: {hidden: [64, 64], activation: tanh}
loss: {name: a2c, entropy_coeff: 0.01, critic_coeff: 0.5}
estimator: {name: gae, gamma: 0.99, lambda: 0.9}
trainer: {steps: 16, epochs: 1}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
