# Named observations, a mask and memory. With network.recurrent.name=none it can only guess.
seed: 1
total_frames: 60_000
env: {name: Recall-v0, num_envs: 16}
network: {recurrent: {name: gru, size: 32}, hidden: [32]}
loss: {name: clip_ppo, entropy_coeff: 0.01, critic_coeff: 0.5, normalize_advantage: true}
trainer: {steps: 32, epochs: 4, minibatch_size: 256, sequence_length: 16}
optimizer: {name: adam, lr: {start: 5e-3, end: 0}, max_grad_norm: 0.5}
