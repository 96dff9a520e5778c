# REDQ (Chen et al. 2021, arXiv:2101.05982): ten critics, and many updates for each step.
seed: 1
total_frames: 5_000
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu}
loss: {name: redq, num_qvalue_nets: 10, policy_delay: 5, gamma: 0.98, alpha_init: 0.5}
trainer: {warmup_frames: 500, updates_per_frame: 10, batch_size: 128}
replay: {capacity: 5_000}
optimizer: {name: adam, lr: {start: 2e-3, end: 1e-4}}
