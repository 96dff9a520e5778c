threads: 2
env: {name: Walker2d-v5, num_envs: 8, normalize_observations: true, normalize_rewards: true}
loss: {name: clip_ppo}
