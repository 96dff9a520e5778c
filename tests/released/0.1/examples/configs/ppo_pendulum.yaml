seed: 1
total_frames: 307_200
env: {name: Pendulum-v1, num_envs: 4, normalize_observations: true, normalize_rewards: true}
network: {hidden: [64, 64], activation: relu}
policy: {distribution: normal, initial_std: 2}
loss: {name: clip_ppo, entropy_coeff: 0, critic_coeff: 0.5, normalize_advantage: true}
estimator: {name: gae, gamma: 0.9, lambda: 0.95}
trainer: {steps: 512, epochs: 6, minibatch_size: 256}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
