# SAC on Pendulum, as in RLtools' own benchmark.
total_frames: 10_000
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu}
loss: {name: sac, gamma: 0.99, alpha_init: 0.5, target: {tau: 0.005}}
trainer: {warmup_frames: 100, updates_per_frame: 1, batch_size: 100}
replay: {capacity: 10_000}
optimizer: {name: adam, lr: 1e-3}
