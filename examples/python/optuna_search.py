"""Tunes PPO on Gymnasium's CartPole with Optuna, which prunes the trials that fall behind.

Usage: python optuna_search.py [TRIALS]
"""

import sys
import tempfile

import gymnasium as gym
import optuna

import wick


def objective(trial: optuna.Trial) -> float:
    def report(row: dict[str, float]) -> None:
        if "eval_return" not in row:
            return
        trial.report(row["eval_return"], step=int(row["frames"]))
        if trial.should_prune():
            raise optuna.TrialPruned

    with tempfile.TemporaryDirectory() as folder:
        run = wick.train(
            "ppo_cartpole",
            env=lambda: gym.make("CartPole-v1"),
            out=folder,
            callback=report,
            progress=False,
            total_frames=10_240,
            eval={"every_frames": 2_048, "periodic_episodes": 8, "episodes": 8},
            optimizer={"lr": trial.suggest_float("lr", 1e-6, 1e-2, log=True)},
            estimator={"gamma": trial.suggest_float("gamma", 0.9, 0.999)},
        )
    assert run.score
    return run.score.return_mean


study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=1),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
)
study.optimize(objective, n_trials=int(sys.argv[1]) if len(sys.argv) > 1 else 30)
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"best return {study.best_value:.0f} with {study.best_params}; {len(pruned)} pruned")
