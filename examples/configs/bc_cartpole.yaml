# Clones the policy of ppo_cartpole.yaml, so first train that, and record it:
#   wick rollout runs/ppo_cartpole --episodes 20 --out runs/cartpole.npz
seed: 1
total_frames: 3_000  # Updates, here.
env: {name: CartPole-v1}
loss: {name: bc}
replay: {from: runs/cartpole.npz}
optimizer: {name: adam, lr: {start: 3e-3, end: 0}}
