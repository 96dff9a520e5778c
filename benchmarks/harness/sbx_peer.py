"""Times one case of `./run bench sbx` with SBX, and prints the result as one line of JSON."""

import argparse
import json
import time
from typing import Any

import sbx

from harness.sbx import CASES, WARM_UP, Case

# Steps before the timing, in which JAX compiles.
UNTIMED = 12


def make_model(case: Case, seed: int) -> Any:
    policy: dict[str, Any] = {"net_arch": [case.width, case.width]}
    settings: dict[str, Any] = {
        "learning_starts": WARM_UP,
        "batch_size": case.batch_size,
        "buffer_size": 10_000,
        "learning_rate": 1e-3,
        "gamma": 0.99,
        "ent_coef": "auto_0.5",
        "policy_kwargs": policy,
        "seed": seed,
    }
    if case.method == "droq":
        policy |= {"dropout_rate": 0.01, "layer_norm": True}
        settings |= {"gradient_steps": 20, "policy_delay": 20}
    kind = {"tqc": sbx.TQC, "crossq": sbx.CrossQ, "droq": sbx.SAC}[case.method]
    return kind("MlpPolicy", "Pendulum-v1", **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    case = CASES[arguments.case]
    model = make_model(case, arguments.seed)
    model.learn(WARM_UP + UNTIMED)
    start = time.perf_counter()
    model.learn(case.steps, reset_num_timesteps=False)
    model.predict(model.observation_space.sample())  # It waits for the last update.
    seconds = time.perf_counter() - start
    print(json.dumps({"steps": case.steps, "seconds": seconds, "final_return": None}))


if __name__ == "__main__":
    main()
