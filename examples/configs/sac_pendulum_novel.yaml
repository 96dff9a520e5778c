# Pendulum with no velocity. The actor and each critic have a GRU of their own.
seed: 1
total_frames: 20_000
env: {name: Pendulum-v1, hide_velocity: true}
network: {recurrent: {name: gru, size: 32}, hidden: [64, 64], activation: relu}
loss: {name: sac, gamma: 0.98, alpha_init: 0.5, target: {tau: 0.01}}
trainer: {warmup_frames: 1_000, batch_size: 128, sequence_length: 8, burn_in: 4}
replay: {capacity: 20_000, n_step: 2}
optimizer: {name: adam, lr: {start: 2e-3, end: 1e-4}}
