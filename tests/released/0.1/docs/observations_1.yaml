env: {name: Recall-v0, num_envs: 16}
network:
  encoders:
    cue: {name: mlp, features: 16}
    clock: {name: flatten}
  recurrent: {name: gru, size: 32}
  hidden: [32]
loss: {name: clip_ppo}
trainer: {steps: 32, sequence_length: 16}
