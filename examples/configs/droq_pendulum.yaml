# DroQ (Hiraoka et al. 2022, arXiv:2110.02034): SAC whose critics have dropout and layer norm, and
# are updated twenty times for each step.
seed: 1
total_frames: 5_000
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu, qvalue: {dropout: 0.01, norm: layer}}
loss: {name: sac, policy_delay: 20, target_dropout: true, gamma: 0.98, alpha_init: 0.5}
trainer: {warmup_frames: 500, updates_per_frame: 20, batch_size: 128}
replay: {capacity: 5_000}
optimizer: {name: adam, lr: {start: 2e-3, end: 1e-4}}
