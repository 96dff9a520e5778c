env: {name: CartPole-v1, num_envs: 8}
loss: {name: clip_ppo}
eval: {every_frames: 10_000, target_return: 475, patience: 5}
