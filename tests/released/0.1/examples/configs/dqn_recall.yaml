# Named observations, a mask and memory. With network.recurrent.name=none it can only guess.
seed: 1
total_frames: 30_000
env: {name: Recall-v0, num_envs: 16}
network: {recurrent: {name: lstm, size: 32}, hidden: [32]}
loss: {name: dqn, gamma: 0.9, target: {tau: 1, period: 50}}
trainer: {steps: 1, warmup_frames: 1_000, updates_per_frame: 0.0625, batch_size: 256, sequence_length: 16}
replay: {capacity: 5_000}
optimizer: {name: adam, lr: {start: 1e-2, end: 0}, max_grad_norm: 10}
