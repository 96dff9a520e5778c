# PPO with a bonus for novelty (Burda et al. 2018, arXiv:1810.12894). With hooks.rnd=false it seldom
# reaches the flag.
seed: 1
total_frames: 500_000
env: {name: MountainCar-v0, num_envs: 32, normalize_observations: true}
loss: {name: clip_ppo, entropy_coeff: 0, critic_coeff: 0.5, normalize_advantage: true}
hooks:
  rnd: {coeff: 0.3}
estimator: {name: gae, gamma: 0.99, lambda: 0.95}
trainer: {steps: 64, epochs: 4, minibatch_size: 256}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
