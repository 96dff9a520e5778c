# GAIL (Ho and Ermon 2016, arXiv:1606.03476), which never sees the task's reward. bc_cartpole.yaml
# says how to record the demonstrations.
seed: 1
total_frames: 200_000
env: {name: CartPole-v1, num_envs: 8, normalize_observations: true}
loss: {name: gail, entropy_coeff: 0, normalize_advantage: true, discriminator: {lr: 1e-3}}
replay: {from: runs/cartpole.npz}
estimator: {name: gae, gamma: 0.98, lambda: 0.9}
trainer: {steps: 128, epochs: 5, minibatch_size: 256}
optimizer: {name: adam, lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
