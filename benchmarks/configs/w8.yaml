# PPO on CartPole, with an LSTM that actor and critic share.
total_frames: 196_608
env: {name: CartPole-v1, num_envs: 16}
network: {recurrent: {name: lstm, size: 128}, hidden: [64], activation: tanh}
loss:
  name: clip_ppo
  clip_epsilon: 0.2
  entropy_coeff: 0.01
  critic_coeff: 0.5
  loss_critic_type: l2
  normalize_advantage: true
estimator: {name: gae, gamma: 0.99, lambda: 0.95}
trainer: {steps: 128, epochs: 4, minibatch_size: 512, sequence_length: 32}
optimizer: {name: adam, lr: 2.5e-4, max_grad_norm: 0.5}
