seed: 1
total_frames: 300_000
env: {name: MountainCar-v0, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss: {name: dqn, gamma: 0.99, double_dqn: true, target: {tau: 1, period: 600}}
# Values start too high, which explores by itself. More random actions would only spoil the swing.
exploration: {epsilon: 0.02}
trainer: {steps: 4, warmup_frames: 1_000, updates_per_frame: 0.25, batch_size: 64}
replay: {capacity: 100_000, n_step: 4}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}, max_grad_norm: 10}
