# PPO on Pendulum, as in RLtools' own benchmark.
total_frames: 307_200
env: {name: Pendulum-v1, num_envs: 4, normalize_observations: true}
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
trainer: {steps: 1024, epochs: 2, minibatch_size: 256}
optimizer: {name: adam, lr: 1e-3}
