# PPO learns Connect Four from its own past versions alone, and is scored against a scripted player.
seed: 1
total_frames: 3_000_000
threads: 2
env: {name: ConnectFour-v0, num_envs: 512}
self_play: {pool: 8, mirror: 0.8}
loss: {name: clip_ppo, entropy_coeff: 0.05, normalize_advantage: true, loss_critic_type: l2}
estimator: {gamma: 0.98, lambda: 0.7}
network:
  encoders: {observation: {name: conv, channels: [64], kernels: [4], strides: [1], features: 128}}
  shared_trunk: true
  hidden: [128]
  activation: relu
trainer: {steps: 16, epochs: 2, minibatch_size: 512}
optimizer: {lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
eval: {opponent: win_or_block}
