total_frames: 100_000
env: {name: CartPole-v1, num_envs: 8}
network: {hidden: [32, 32]}
loss: {name: clip_ppo, normalize_advantage: true}
trainer: {steps: 32, epochs: 10}
optimizer: {lr: {start: 1e-3, end: 0}}
eval: {every_frames: 10_000, target_return: 475}
