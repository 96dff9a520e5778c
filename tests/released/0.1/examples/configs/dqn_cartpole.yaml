seed: 1
total_frames: 150_000
env: {name: CartPole-v1, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss: {name: dqn, gamma: 0.99, double_dqn: true, target: {tau: 1, period: 100}}
exploration: {epsilon: {start: 1, end: 0.02, frames: 20_000}}
trainer: {steps: 4, warmup_frames: 1_000, updates_per_frame: 0.25, batch_size: 128}
replay: {capacity: 150_000, n_step: 5}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 10}
