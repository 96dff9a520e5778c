seed: 1
total_frames: 500_000
env: {name: CartPole-v1, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss:
  name: distributional_dqn
  atoms: 51
  v_min: 0
  v_max: 100
  gamma: 0.99
  target: {tau: 1, period: 100}
exploration: {epsilon: {start: 1, end: 0.02, frames: 50_000}}
trainer: {steps: 16, warmup_frames: 1_000, updates_per_frame: 0.0625, batch_size: 128}
replay: {capacity: 500_000, n_step: 5}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 10}
