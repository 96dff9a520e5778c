# Hindsight replay (Andrychowicz et al. 2017, arXiv:1707.01495). With replay.sampler=null the same
# DQN never sees a reward.
seed: 1
total_frames: 400_000
env: {name: BitFlip-v0, bits: 20, num_envs: 16}
network: {hidden: [256]}
loss: {name: dqn, gamma: 0.9, double_dqn: true, target: {tau: 1, period: 200}}
exploration: {epsilon: {start: 1, end: 0.1, frames: 20_000}}
trainer: {warmup_frames: 2_000, updates_per_frame: 0.1, batch_size: 128}
replay: {capacity: 400_000, sampler: {name: hindsight}}
optimizer: {name: adam, lr: {start: 2e-3, end: 1e-4}}
