# AWAC (Nair et al. 2020, arXiv:2006.09359). Half of each batch is from the steps that
# sac_pendulum.yaml stored, so train that first, and half is its own.
seed: 1
total_frames: 5_000
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu}
loss: {name: awac, gamma: 0.98, temperature: 3, target: {tau: 0.02}}
trainer: {warmup_frames: 0, updates_per_frame: 3, batch_size: 256}
replay: {from: runs/sac_pendulum, share: 0.5}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}}
