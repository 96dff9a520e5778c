# PPO learns Connect Four from its own past versions alone, and is scored against a scripted player.
seed: 1
total_frames: 20_000_000
threads: 2
env: {name: ConnectFour-v0, num_envs: 512}
self_play: {pool: 8, mirror: 0.8}
# So much entropy keeps the games varied. With less, it learns only the lines that it plays itself.
loss: {name: clip_ppo, entropy_coeff: 0.3, normalize_advantage: true, loss_critic_type: l2}
estimator: {gamma: 0.9, lambda: 0.5}
network:
  encoders: {observation: {name: conv, channels: [64], kernels: [4], strides: [1], features: 128}}
  shared_trunk: true
  hidden: [128]
  activation: relu
trainer: {steps: 16, epochs: 1, minibatch_size: 512}
optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
eval: {opponent: win_or_block}
