# Improves the policy of bc_pendulum.yaml, so first train that into runs/clone.
seed: 1
total_frames: 200_000
env: {name: Pendulum-v1, num_envs: 8, normalize_rewards: true}
init: {from: runs/clone}
loss: {name: clip_ppo, entropy_coeff: 0, normalize_advantage: true}
estimator: {name: gae, gamma: 0.95, lambda: 0.95}
trainer: {steps: 256, epochs: 6, minibatch_size: 256}
optimizer: {lr: {start: 2e-3, end: 0}, max_grad_norm: 0.5, actor: {lr: {start: 3e-4, end: 0}}}
