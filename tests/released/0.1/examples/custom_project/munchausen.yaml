seed: 1
total_frames: 30_000
env: {name: Puck, num_envs: 4, thrust: 2, drag: 1}
network: {hidden: [64, 64]}
loss: {name: munchausen_dqn, gamma: 0.95, temperature: 0.03, alpha: 0.9, target: {period: 100}}
trainer: {warmup_frames: 1_000, updates_per_frame: 0.25, batch_size: 64}
replay: {capacity: 30_000}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}}
