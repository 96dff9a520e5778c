# own_parts train gated_ppo.yaml
total_frames: 150_000
compile: true
env: {name: CartPole-v1, num_envs: 8}
network: {actor: {name: gated, width: 32, sharpness: 2}}
loss: {name: clip_ppo}
trainer: {minibatch_size: 256}
optimizer: {max_grad_norm: 0.5}
hooks:
  adaptive_lr: {target_kl: 0.005}
