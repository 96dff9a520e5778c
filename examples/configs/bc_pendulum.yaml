# Clones the policy of sac_pendulum.yaml, so first train that, and record it:
#   wick rollout runs/sac_pendulum --episodes 50 --out runs/pendulum.npz
seed: 1
total_frames: 10_000  # Updates, here.
env: {name: Pendulum-v1}
loss: {name: bc}
replay: {from: runs/pendulum.npz}
optimizer: {name: adam, lr: {start: 3e-3, end: 0}}
