"""Trains a workload with wick.train on Gymnasium's own task, and prints one line of JSON."""

import argparse
import json
import tempfile

import gymnasium as gym

import wick
from harness import CONFIGS

TASKS = {"w2": "Pendulum-v1", "w3": "CartPole-v1"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=TASKS)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as folder:
        run = wick.train(
            CONFIGS / f"{arguments.workload}.yaml",
            lambda: gym.make(TASKS[arguments.workload]),
            folder,
            progress=False,
            seed=arguments.seed,
        )
    final_return = run.score and run.score.return_mean
    print(
        json.dumps(
            {"steps": run.frames, "seconds": run.train_seconds, "final_return": final_return}
        )
    )


if __name__ == "__main__":
    main()
