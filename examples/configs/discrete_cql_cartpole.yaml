# Learns from the steps that dqn_cartpole.yaml stored, so train that first. It collects nothing.
seed: 1
total_frames: 10_000  # Updates, here.
env: {name: CartPole-v1, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss: {name: discrete_cql, min_q_weight: 4, target: {tau: 1, period: 100}}
trainer: {batch_size: 256}
replay: {from: runs/dqn_cartpole}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}}
