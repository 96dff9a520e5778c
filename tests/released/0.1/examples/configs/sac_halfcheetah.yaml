seed: 1
total_frames: 100_000
env: {name: HalfCheetah-v5}
network: {hidden: [256, 256], activation: relu}
loss: {name: sac, gamma: 0.99, alpha_init: 0.2, target: {tau: 0.005}}
trainer: {warmup_frames: 5_000, updates_per_frame: 1, batch_size: 256}
replay: {capacity: 100_000}
optimizer: {name: adam, lr: 1e-3}
eval: {episodes: 20}
