# MiniGrid as it comes: its mission text is ignored, and its 7 × 7 view is flattened.
seed: 1
total_frames: 16_384
env: {name: "gym:MiniGrid-Empty-5x5-v0", num_envs: 8, normalize_observations: true}
loss: {name: clip_ppo, entropy_coeff: 0.01, critic_coeff: 0.5, normalize_advantage: true}
estimator: {name: gae, gamma: 0.9, lambda: 0.95}
trainer: {steps: 32, epochs: 4, minibatch_size: 64}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
