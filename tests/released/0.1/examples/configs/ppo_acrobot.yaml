seed: 1
total_frames: 1_000_000
env: {name: Acrobot-v1, num_envs: 16, normalize_observations: true, normalize_rewards: true}
network: {hidden: [64, 64], activation: tanh}
loss: {name: clip_ppo, entropy_coeff: 0, critic_coeff: 0.5, normalize_advantage: true}
estimator: {name: gae, gamma: 0.99, lambda: 0.94}
trainer: {steps: 256, epochs: 4, minibatch_size: 128}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
