# W2 with wide networks.
total_frames: 2_000
env: {name: Pendulum-v1}
network: {hidden: [256, 256], activation: relu}
loss: {name: sac, gamma: 0.99, alpha_init: 0.5, target: {tau: 0.005}}
trainer: {warmup_frames: 100, updates_per_frame: 1, batch_size: 256}
replay: {capacity: 10_000}
optimizer: {name: adam, lr: 1e-3}
