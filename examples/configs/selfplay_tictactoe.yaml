# PPO learns tic-tac-toe against its own past versions and a random player.
seed: 1
total_frames: 2_000_000
env: {name: TicTacToe-v0, num_envs: 256}
self_play: {pool: 8, mirror: 0.5, draw: uniform, opponents: [random]}
loss: {name: clip_ppo, entropy_coeff: 0.1, normalize_advantage: true}
network: {hidden: [128, 128], activation: relu}
trainer: {steps: 16, epochs: 4, minibatch_size: 512}
optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
eval: {opponent: perfect}
