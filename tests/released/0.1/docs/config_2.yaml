env: {name: CartPole-v1, num_envs: 4}
network: {dueling: true}
loss: {name: dqn, double_dqn: true, target: {period: 200}}
trainer: {updates_per_frame: 0.25, batch_size: 64}
replay: {n_step: 3, prioritized: true, beta: {start: 0.4, end: 1}}
exploration: {epsilon: {start: 1, end: 0.02, frames: 20_000}}
