# GAIL (Ho and Ermon 2016, arXiv:1606.03476), which never sees the task's reward. bc_pendulum.yaml
# says how to record the demonstrations.
seed: 1
total_frames: 1_000_000
env: {name: Pendulum-v1, num_envs: 8, normalize_observations: true}
network: {hidden: [64, 64], activation: relu}
loss: {name: gail, entropy_coeff: 0, normalize_advantage: true, discriminator: {lr: 1e-3}}
replay: {from: runs/pendulum.npz}
estimator: {name: gae, gamma: 0.95, lambda: 0.95}
trainer: {steps: 256, epochs: 6, minibatch_size: 256}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
