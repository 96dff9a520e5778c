total_frames: 400_000
env:
  name: SwingUp
  num_envs: 32
  noise: {start: 0, end: 0.25, frames: 100_000}
  variation: {stages: [0.1, 0.3, 0.5], metric: episode_return, above: 40}
  normalize_rewards: true
network:
  actor: {inputs: [sensors]}
  critic: {inputs: [truth]}
loss: {name: clip_ppo, entropy_coeff: 0, normalize_advantage: true}
trainer: {steps: 64, epochs: 5, minibatch_size: 256}
optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
