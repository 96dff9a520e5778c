# Rainbow (Hessel et al. 2018, arXiv:1710.02298): C51 with double Q-learning, dueling streams,
# noisy layers, n-step returns and prioritized replay.
seed: 1
total_frames: 150_000
env: {name: CartPole-v1, num_envs: 8, normalize_observations: true}
network: {hidden: [64, 64], activation: relu, dueling: true, noisy_sigma: 0.5}
loss:
  name: distributional_dqn
  atoms: 21
  v_min: 0
  v_max: 100
  gamma: 0.99
  double_dqn: true
  target: {tau: 1, period: 50}
trainer: {steps: 2, warmup_frames: 1_000, updates_per_frame: 0.0625, batch_size: 128}
replay: {capacity: 150_000, n_step: 5, prioritized: true, alpha: 0.5, beta: {start: 0.4, end: 1}}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}, max_grad_norm: 10}
