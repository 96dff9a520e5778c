seed: 1
total_frames: 1_000_000
env:
  name: gym:LunarLander-v3
  num_envs: 16
  normalize_observations: true
  normalize_rewards: true
network: {hidden: [64, 64], activation: tanh}
loss:
  name: clip_ppo
  entropy_coeff: 0.01
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
# The prize for landing comes hundreds of steps after the start.
estimator: {name: gae, gamma: 0.999, lambda: 0.98}
trainer: {steps: 512, epochs: 8, minibatch_size: 128}
optimizer: {name: adam, lr: {start: 7e-4, end: 0}, eps: 1e-5, max_grad_norm: 0.5}
eval: {episodes: 20}
