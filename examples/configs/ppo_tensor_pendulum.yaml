# 4,096 environments as tensors. With device=cuda, the steps never leave the GPU.
seed: 1
total_frames: 6_553_600
env: {name: TensorPendulum-v1, num_envs: 4096, normalize_observations: true, normalize_rewards: true}
network: {hidden: [64, 64], activation: relu}
policy: {distribution: normal, initial_std: 2}
loss: {name: clip_ppo, entropy_coeff: 0, critic_coeff: 0.5, normalize_advantage: true}
estimator: {name: gae, gamma: 0.95, lambda: 0.9}
trainer: {steps: 16, epochs: 4, minibatch_size: 8192}
optimizer: {name: adam, lr: {start: 3e-3, end: 0}, max_grad_norm: 0.5}
