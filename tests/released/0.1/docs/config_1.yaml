total_frames: 200_000
env: {name: Pendulum-v1, num_envs: 4, normalize_observations: true}
network: {hidden: [64, 64], critic: {hidden: [128, 128]}}
loss: {name: clip_ppo, clip_epsilon: {start: 0.2, end: 0.05}}
optimizer: {lr: {start: 1e-3, end: 0, curve: cosine}, max_grad_norm: 0.5}
