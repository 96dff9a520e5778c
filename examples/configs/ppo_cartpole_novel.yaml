# CartPole with no velocities, which the LSTM has to work out.
seed: 1
total_frames: 200_000
env: {name: CartPole-v1, hide_velocity: true, num_envs: 8, normalize_observations: true}
network: {recurrent: {name: lstm, size: 64}, hidden: [64], activation: relu}
loss:
  name: clip_ppo
  clip_epsilon: {start: 0.2, end: 0}
  entropy_coeff: 0
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
  normalize_value: true
estimator: {gamma: 0.98, lambda: 0.8}
trainer: {steps: 32, epochs: 10, sequence_length: 32}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
