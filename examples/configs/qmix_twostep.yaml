# QMIX on the two-step game of Rashid et al. 2018, where it finds the return of 8.
seed: 1
total_frames: 10_000
env: {name: TwoStep-v0}
agents: {ids: true}
loss: {name: qmix, gamma: 0.99, mixing_embed_dim: 8, target: {period: 100}}
network: {hidden: [64]}
exploration: {epsilon: 1}
trainer: {steps: 2, warmup_frames: 64, updates_per_frame: 0.5, batch_size: 64}
replay: {capacity: 1000}
optimizer: {name: rmsprop, lr: 5e-4}
