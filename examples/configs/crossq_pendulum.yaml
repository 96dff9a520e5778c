# CrossQ (Bhatt et al. 2024, arXiv:1902.05605): batch norm in place of target networks.
seed: 1
total_frames: 10_000
env: {name: Pendulum-v1}
network: {hidden: [64, 64], qvalue: {hidden: [128, 128]}}
loss: {name: crossq, gamma: 0.98, alpha_init: 0.5}
trainer: {warmup_frames: 500, batch_size: 128}
replay: {capacity: 10_000}
optimizer: {name: adam, lr: {start: 3e-3, end: 1e-4}, beta1: 0.5}
