# Learns from the steps that sac_pendulum.yaml stored, so train that first. It collects nothing.
seed: 1
total_frames: 20_000  # Updates, here.
env: {name: Pendulum-v1}
network: {hidden: [64, 64], activation: relu}
loss: {name: cql, gamma: 0.98, min_q_weight: 1, num_random: 4, alpha_init: 0.5, target: {tau: 0.02}}
trainer: {batch_size: 128}
replay: {from: runs/sac_pendulum}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}}
