env: {name: CartPole-v1, num_envs: 16}
collector: {workers: 2, max_lag: 2}
loss: {name: a2c}
estimator: {name: vtrace}
trainer: {steps: 20}
