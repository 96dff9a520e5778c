# own_parts train lcb_sac.yaml
total_frames: 12_000
compile: true
env: {name: Pendulum-v1}
loss: {name: lcb_sac, num_qvalue_nets: 4, pessimism: {start: 1, end: 0.5}}
trainer: {batch_size: 128}
replay: {sampler: {name: recent, share: 0.25}}
