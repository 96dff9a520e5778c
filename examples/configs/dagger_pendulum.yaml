# DAgger (Ross et al. 2011, arXiv:1011.0686): a small student learns from the policy of
# sac_pendulum.yaml, so train that first.
seed: 1
total_frames: 20_000
env: {name: Pendulum-v1, num_envs: 8}
network: {hidden: [32, 32]}
loss: {name: dagger, teacher: runs/sac_pendulum, loss_function: smooth_l1}
trainer: {updates_per_frame: 0.5, batch_size: 128}
optimizer: {name: adam, lr: {start: 5e-3, end: 0}}
