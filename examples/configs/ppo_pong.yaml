# PPO on Pong from pixels, with the small network of Mnih et al. 2013. It stops at a score of 18.
seed: 1
threads: 2
total_frames: 2_500_000  # The agent's steps, each of four frames of the game.
env:
  name: gym:ALE/Pong-v5
  kwargs: {repeat_action_probability: 0}
  num_envs: 16
  atari: true
  frame_stack: 4
network:
  shared_trunk: true
  hidden: []
  encoders:
    observation: {name: conv, channels: [16, 32], kernels: [8, 4], strides: [4, 2], features: 256}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_coeff: 0.01
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
  normalize_value: true
estimator: {gamma: 0.99, lambda: 0.95}
trainer: {steps: 128, epochs: 4, minibatch_size: 256}
optimizer: {name: adam, lr: {start: 6e-4, end: 0}, eps: 1e-5, max_grad_norm: 0.5}
eval: {every_frames: 100_000, periodic_episodes: 8, target_return: 18, episodes: 16}
