# CrossQ (Bhatt et al. 2024, arXiv:1902.05605), with critics 512 wide instead of 2,048.
seed: 1
total_frames: 100_000
env: {name: HalfCheetah-v5}
network: {hidden: [256, 256], qvalue: {hidden: [512, 512]}}
loss: {name: crossq}
trainer: {warmup_frames: 5_000, batch_size: 256}
replay: {capacity: 100_000}
optimizer: {name: adam, lr: 1e-3, beta1: 0.5}
eval: {episodes: 20}
