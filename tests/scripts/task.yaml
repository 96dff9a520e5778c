# What task_runs.py starts from: the least that still makes some updates.
total_frames: 64
network: {hidden: [16]}
eval: {episodes: 0}
