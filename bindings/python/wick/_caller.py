"""The Python side of one command: what wick._native reads from, and calls back."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from gymnasium.vector import VectorEnv
from wick_bridge.worker import Worker

from wick._configs import overrides_of
from wick._hosted import Host, HostedWorker, MadeVector, is_instance, name_of
from wick._vector import VectorWorker

Callback = Callable[[dict[str, float]], object]
T = TypeVar("T")


class Caller:
    def __init__(
        self,
        folder: Path | str,
        env: Any,
        changes: Mapping[str, Any],
        *,
        trains: bool = False,
        renames: bool = True,
        callback: Callback | None = None,
        progress: bool = False,
    ) -> None:
        """With `renames`, an `env` that is an object takes the place of the config's env.name."""
        self.folder, self.trains, self.callback = folder, trains, callback
        self.progress = progress
        self.has_env = not (env is None or isinstance(env, str | Mapping))
        if self.has_env and not (callable(env) or is_instance(env)):
            raise TypeError(
                "env= takes an environment, a function that makes one, a name or a dict, "
                f"found {env!r:.80}."
            )
        if callback is not None and not callable(callback):
            raise TypeError("callback= takes a function, which gets each row of the log.")
        self.env = env
        self.changes = dict(changes)
        if self.has_env and renames:
            self.changes["env.name"] = f"python:{name_of(env)}"
        elif env is not None and not self.has_env:
            self.changes["env"] = {"name": env} if isinstance(env, str) else env
        self.host = Host()
        self.callback_error: BaseException | None = None
        self.is_interrupted = False
        os.environ.setdefault("WICK_GYM_PYTHON", sys.executable)

    @property
    def overrides(self) -> list[str]:
        if not isinstance(self.env, VectorEnv) or not self.trains:
            return overrides_of(self.changes)
        own = {"env.num_envs": self.env.num_envs, "eval.fresh_envs": False}
        if "eval.fresh_envs=true" in overrides_of(self.changes):
            raise ValueError("A vector environment serves its own evaluations. Remove fresh_envs.")
        return overrides_of(own | self.changes)

    def make_worker(self) -> Worker:
        self.host.error = None
        if isinstance(self.env, VectorEnv):
            return VectorWorker(self.env, not self.trains, self.host)
        return HostedWorker(self.env, self.host)

    def on_row(self, row: dict[str, float]) -> bool:
        """Whether to stop. After an exception too, so that the run is saved first."""
        if self.callback is None or self.callback_error or self.host.error:
            return False
        try:
            said = self.callback(row)
        except BaseException as error:
            self.callback_error = error
            return True
        return said is True or said is np.True_

    def write(self, text: str) -> None:
        if self.progress:
            print(text, end="", flush=True)

    def should_stop(self) -> bool:
        return self.is_interrupted

    @contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        """The first Ctrl-C only asks the run to stop. A second is raised at once."""

        def on_interrupt(*_: object) -> None:
            if self.is_interrupted:
                raise KeyboardInterrupt
            self.is_interrupted = True
            with suppress(RuntimeError):  # The signal may have come inside another print.
                self.write("stopping after this batch; interrupt again to stop now\n")

        is_main = threading.current_thread() is threading.main_thread()
        if not (self.trains and is_main and callable(signal.getsignal(signal.SIGINT))):
            yield
            return
        before = signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def call(self, command: Callable[..., T], *arguments: Any) -> T:
        """Calls command(self, *arguments), and raises whatever was kept back meanwhile."""
        try:
            with self.deferring_interrupts():
                result = command(self, *arguments)
        except (ValueError, RuntimeError):
            if self.host.error is None:
                raise
        if isinstance(self.host.error, MadeVector):
            self.env, self.host = self.host.error.env, Host()
            with closing(self.env):
                return self.call(command, *arguments)
        if error := self.host.error or self.callback_error:
            raise error
        if self.is_interrupted:
            given = repr(str(self.folder)) + ", env=..." * self.has_env
            raise KeyboardInterrupt(f"The run is saved. To go on: wick.resume({given})")
        return result
