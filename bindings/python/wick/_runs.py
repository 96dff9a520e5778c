"""The commands of the `wick` program, as functions."""

import re
from pathlib import Path
from typing import Any

from wick import _native
from wick._arrays import Arrays
from wick._caller import Callback, Caller
from wick._configs import Config, StrPath, as_path, existing, source_of
from wick._results import Run, Score


def run_of(caller: Caller, summary: dict[str, Any]) -> Run:
    score = Score(**summary.pop("score"))
    return Run(Path(caller.folder).absolute(), score=score if score.returns else None, **summary)


def train(
    config: Config,
    env: Any = None,
    out: StrPath | None = None,
    *,
    callback: Callback | None = None,
    progress: bool = True,
    **changes: Any,
) -> Run:
    """Trains an agent, as `wick train` does. Other threads run meanwhile.

    Args:
        config: The name of a recipe, the path of a YAML file, or a dict.
        env: A Gymnasium or PettingZoo environment, a function that makes one, or a vector
            environment. Text is the config's env.name, and a dict changes its env section.
        out: A new folder for the run. By default it is runs/<the config's name>.
        callback: Gets each row of the log, as a dict. If it returns True, the run saves and stops.
        progress: Whether to print how the run goes.
        changes: Keys of the config, as in seed=2 or optimizer={"lr": 1e-3}.

    Raises:
        ConfigError: The config or the folder cannot be used.
        KeyboardInterrupt: On Ctrl-C, once the run is saved. An exception from the environment or
            the callback is likewise raised after saving.
    """
    folder = "" if out is None else as_path(out)
    caller = Caller(folder, env, changes, trains=True, callback=callback, progress=progress)
    return run_of(caller, caller.call(_native.train, *source_of(config)))


def resume(
    run: StrPath,
    env: Any = None,
    *,
    callback: Callback | None = None,
    progress: bool = True,
    **changes: Any,
) -> Run:
    """Continues a run from its checkpoint. The arguments are as for `train`.

    If the run was given an `env` as an object, give it again. To train further, raise total_frames.
    """
    caller = Caller(
        existing(run),
        env,
        changes,
        trains=True,
        renames=False,
        callback=callback,
        progress=progress,
    )
    saved = existing(run) / "config.yaml"
    if (
        caller.has_env
        and saved.is_file()
        and not re.search(rb"name: \W?python:", saved.read_bytes())
    ):
        raise ValueError("This run's environment has a name, and it resumes in that. Remove env=.")
    return run_of(caller, caller.call(_native.resume))


def player(run: StrPath, env: Any, episodes: int | None, changes: dict[str, Any]) -> Caller:
    if episodes is not None and episodes < 1:
        raise ValueError(f"episodes must be positive, found {episodes}.")
    counted = {} if episodes is None else {"eval.episodes": episodes}
    return Caller(existing(run), env, changes | counted)


def evaluate(
    run: StrPath,
    env: Any = None,
    *,
    episodes: int | None = None,
    best: bool = False,
    explore: bool = False,
    device: str = "cpu",
    **changes: Any,
) -> Score:
    """Scores a run's policy in fresh episodes, as `wick eval` does.

    Args:
        env: As for `train`. By default it is the run's, if that has a name.
        episodes: By default the run's eval.episodes.
        best: Use the best policy of the evaluations during the run, instead of the last.
        explore: Act with randomness, as at the end of training.
        changes: The seed, or keys under env and eval.
    """
    caller = player(run, env, episodes, changes)
    return Score(**caller.call(_native.evaluate, best, explore, device))


def rollout(
    run: StrPath,
    env: Any = None,
    out: StrPath | None = None,
    *,
    episodes: int | None = None,
    best: bool = False,
    explore: bool = False,
    device: str = "cpu",
    **changes: Any,
) -> Arrays:
    """Returns a policy's episodes as arrays, with a row for each step. See `evaluate`.

    With `out` it writes them instead, and returns no arrays: to .npz or .safetensors, or as a film
    to .gif or .mp4. By default there are 10 episodes, or 1 in a film.
    """
    if out is None:
        caller = player(run, env, episodes, {"eval.episodes": 10} | changes)
        return caller.call(_native.record, best, explore, device)
    player(run, env, episodes, changes).call(_native.rollout, as_path(out), best, explore, device)
    return {}


def export(
    run: StrPath, out: StrPath, *, best: bool = False, agent: str = "", prefix: str = ""
) -> Path:
    """Writes a run's policy as FILE.onnx or as the C header FILE.h, and returns that path.

    Args:
        agent: Of several agents, the group or the agent to write.
        prefix: What the header's names start with. By default it is the file's name.
    """
    Caller(existing(run), None, {}).call(_native.export, as_path(out), best, agent, prefix)
    return as_path(out)
