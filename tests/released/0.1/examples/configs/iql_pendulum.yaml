# Learns from the steps that sac_pendulum.yaml stored, so train that first. It collects nothing.
seed: 1
total_frames: 10_000  # Updates, here.
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu}
loss: {name: iql, gamma: 0.98, temperature: 3, expectile: 0.7, target: {tau: 0.02}}
trainer: {offline: true, batch_size: 256}
replay: {from: runs/sac_pendulum, capacity: 20_000}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}}
