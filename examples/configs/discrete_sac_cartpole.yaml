seed: 1
total_frames: 150_000
env: {name: CartPole-v1, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss: {name: discrete_sac, gamma: 0.99, alpha_init: 0.2, target_entropy_weight: 0.7, target: {tau: 0.02}}
trainer: {steps: 16, warmup_frames: 1_000, updates_per_frame: 0.0625, batch_size: 128}
replay: {capacity: 150_000, n_step: 5}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}}
