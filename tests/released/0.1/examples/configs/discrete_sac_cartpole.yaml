seed: 1
total_frames: 150_000
env: {name: CartPole-v1, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss: {name: discrete_sac, gamma: 0.99, alpha_init: 0.3, fixed_alpha: true, target: {tau: 0.01}}
trainer: {steps: 16, warmup_frames: 1_000, updates_per_frame: 0.0625, batch_size: 128}
replay: {capacity: 150_000, n_step: 5}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}, max_grad_norm: 10}
