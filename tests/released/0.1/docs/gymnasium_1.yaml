env:
  name: gym:LunarLander-v3
  num_envs: 4
  kwargs: {continuous: true, gravity: -9.0}
loss: {name: clip_ppo}
