"""An agent for a loop that is yours."""

import json
from typing import Any, Literal

import numpy as np

from wick import _native
from wick._arrays import Array, as_numpy, converted
from wick._batches import Batches, actions_in
from wick._configs import Config, StrPath, as_path, overrides_of, source_of

LEARNING = ("inline", "on_request", "background")


def for_each(value: Any, count: int, dtype: type, name: str) -> Array:
    values = converted(value, dtype, name)
    if values.shape not in ((), (count,)):
        raise ValueError(f"{name} needs one value for each of {count} ids, found {values.shape}.")
    return np.broadcast_to(values, (count,))


def ids_of(ids: Any) -> list[int]:
    if as_numpy(ids).ndim != 1:
        raise ValueError(f"ids must be a list of whole numbers, found {ids!r:.80}.")
    return list(converted(ids, np.int64, "ids").tolist())


class Agent:
    """One policy for any number of ids, which learns as you call `act` and `observe`.

    Observations and actions are batches with a row for each id, as in a vector environment. At
    total_frames the agent saves and freezes: it goes on acting, without randomness.

    Args:
        config: As for `train`. Its env.num_envs is the usual number of ids.
        observation_space, action_space: Gymnasium's spaces, of one id.
        out: A folder for the run's files. Without it, nothing is saved.
        masked: Whether each `act` gets masks. An "action_mask" in a Dict space needs no flag.
        learning: Inside `act` and `observe`, only in `learn`, or on a thread of its own.
        simulator_resumes: Whether your simulator saves with it, so that episodes go on in a resume.
        changes: Keys of the config, as for `train`.
    """

    def __init__(
        self,
        config: Config,
        observation_space: Any,
        action_space: Any,
        out: StrPath | None = None,
        *,
        masked: bool = False,
        learning: Literal["inline", "on_request", "background"] = "inline",
        simulator_resumes: bool = False,
        progress: bool = True,
        **changes: Any,
    ) -> None:
        if learning not in LEARNING:
            raise ValueError(f"learning must be one of {LEARNING}, found {learning!r}.")
        self._batches = Batches(observation_space, action_space, masked)
        if masked and not self._batches.slot.has_mask:
            raise ValueError(f"masked=True needs a discrete action, found {action_space}.")
        self._has_folder = out is not None
        self._native = _native.Agent(
            *source_of(config),
            overrides_of(changes),
            json.dumps(self._batches.spec),
            "" if out is None else str(as_path(out)),
            LEARNING.index(learning),
            simulator_resumes,
            bool(progress),
        )

    def act(self, ids: Any, observations: Any, masks: Any = None) -> Any:
        """The actions of these ids. One that is new, or whose episode has ended, starts another."""
        if masks is not None and not self._batches.slot.has_mask:
            raise ValueError("This agent takes no masks. Make it with masked=True.")
        who = ids_of(ids)
        inputs = self._batches.inputs(observations, masks, np.zeros(len(who), bool))
        return actions_in(self._batches.slot.actions, self._native.act(who, inputs))

    def observe(
        self,
        ids: Any,
        rewards: Any,
        terminated: Any = False,
        truncated: Any = False,
        observations: Any = None,
        masks: Any = None,
        *,
        discard: Any = False,
    ) -> None:
        """Adds rewards to the latest actions of these ids, and ends their episodes.

        A truncated episode's last action is learnt from only if `observations` says what followed.
        Without `masks`, every action counts as legal there.
        A discarded episode is not learnt from.
        """
        who, last = ids_of(ids), {}
        if observations is not None:
            last = self._batches.inputs(observations, masks, np.ones(len(who), bool))
        self._native.observe(
            who,
            for_each(rewards, len(who), float, "rewards").tolist(),
            for_each(terminated, len(who), bool, "terminated").tolist(),
            for_each(truncated, len(who), bool, "truncated").tolist(),
            for_each(discard, len(who), bool, "discard").tolist(),
            last,
        )

    def learn(self) -> None:
        """Learns from the steps that are waiting, however many."""
        self._native.learn()

    def save(self) -> None:
        """Writes a checkpoint and the policy to `out`."""
        self._check_has_folder()
        self._native.save()

    def resume(self) -> None:
        """Takes up the run in `out`. Call it before anything else."""
        self._check_has_folder()
        self._native.resume()

    @property
    def frozen(self) -> bool:
        """While it is set, the agent acts without randomness and learns nothing."""
        return self._native.is_frozen()

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._native.set_frozen(bool(frozen))

    @property
    def ready(self) -> bool:
        """Whether a full batch is waiting."""
        return self._native.is_ready()

    @property
    def frames(self) -> int:
        """The steps that it has learnt from."""
        return self._native.frames()

    @property
    def latest(self) -> dict[str, float]:
        """The latest value in each column of the log, such as "episode_return"."""
        return self._native.latest()

    def _check_has_folder(self) -> None:
        if not self._has_folder:
            raise ValueError("This agent has no folder. Make it with out=.")
