seed: 1
total_frames: 1_000_000
env: {name: Hopper-v5, num_envs: 8, normalize_observations: true, normalize_rewards: true}
network: {hidden: [64, 64], activation: tanh, critic: {hidden: [128, 128]}}
policy: {distribution: normal, initial_std: 1}  # With less, many seeds learn to stand still.
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_bonus: false
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.995, lambda: 0.95}
trainer: {steps: 250, epochs: 10, minibatch_size: 80}
optimizer: {name: adam, lr: {start: 3e-4, end: 0}, eps: 1e-5, max_grad_norm: 0.5}
eval: {episodes: 20}
