# VDN on the two-step game of Rashid et al. 2018. A sum of values cannot show the 8, so it settles for 7.
seed: 1
total_frames: 10_000
env: {name: TwoStep-v0}
agents: {ids: true}
loss: {name: vdn, gamma: 0.99, target: {period: 100}}
network: {hidden: [64]}
exploration: {epsilon: 1}
trainer: {steps: 2, warmup_frames: 64, updates_per_frame: 0.5, batch_size: 64}
replay: {capacity: 1000}
optimizer: {name: rmsprop, lr: 5e-4}
