# For the program of rnd_ppo.cc: `wick` itself does not know this loss.
seed: 1
total_frames: 250_000
env: {name: MountainCar-v0, num_envs: 32, normalize_observations: true}
loss:
  name: rnd_ppo
  bonus_coeff: 0.3
  predictor: {hidden: [64], features: 16}
  # clip_ppo's own keys.
  entropy_coeff: 0
  critic_coeff: 0.5
  normalize_advantage: true
estimator: {name: gae, gamma: 0.99, lambda: 0.95}
trainer: {steps: 64, epochs: 4, minibatch_size: 256}
optimizer:
  lr: {start: 1e-3, end: 0}
  max_grad_norm: 0.5
  predictor: {lr: 3e-4}  # A quicker one would use up the novelty before the car had followed it.
