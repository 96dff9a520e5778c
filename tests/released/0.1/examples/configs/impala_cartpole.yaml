# IMPALA (Espeholt et al. 2018, arXiv:1802.01561): workers collect while the learner trains, and
# V-trace corrects for their older weights.
seed: 1
total_frames: 1_000_000
env: {name: CartPole-v1, num_envs: 16, normalize_observations: true, normalize_rewards: true}
collector: {workers: 2, max_lag: 2}
loss: {name: a2c, entropy_coeff: 0.003, critic_coeff: 0.5}
estimator: {name: vtrace, gamma: 0.99}
trainer: {steps: 20}
optimizer: {name: adam, lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5}
