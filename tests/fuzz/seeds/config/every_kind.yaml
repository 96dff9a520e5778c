base: &base {hidden: [64, 1e2]}
total_frames: 100_000
fast_path: yes
device: "cpu"
network:
  <<: *base
  actor: *base
trainer: {minibatch_size: null}
optimizer: {lr: {start: 1e-3, end: 1e-4, frames: 10, curve: exponential}, max_grad_norm: .5}
loss: {name: A2C}
