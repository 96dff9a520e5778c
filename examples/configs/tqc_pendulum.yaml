# Truncated quantile critics (Kuznetsov et al. 2020, arXiv:2005.04269).
seed: 1
total_frames: 20_000
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu}
loss: {name: tqc, gamma: 0.98, alpha_init: 0.5, quantiles: 25, target: {tau: 0.01}}
trainer: {warmup_frames: 1_000, batch_size: 128}
replay: {capacity: 20_000}
optimizer: {name: adam, lr: {start: 2e-3, end: 1e-4}}
