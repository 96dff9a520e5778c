# DQN on CartPole, with CleanRL's settings.
total_frames: 100_000
env: {name: CartPole-v1}
network: {hidden: [120, 84], activation: relu}
loss: {name: dqn, gamma: 0.99, target: {tau: 1, period: 50}}  # Every 500 steps.
exploration: {epsilon: 0.05}
trainer: {steps: 10, warmup_frames: 1_000, updates_per_frame: 0.1, batch_size: 128}
replay: {capacity: 10_000}
optimizer: {name: adam, lr: 2.5e-4}
