"""Makes TorchRL sample from noise that the file records."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor


@contextmanager
def only_noise(draws: Iterable[Tensor] = ()) -> Iterator[None]:
    """Hands out `draws` in order as standard-normal samples, and fails on any other draw.

    A uniform sample is such a one's quantile, and a permutation is the order of several.
    """
    queue, state = list(draws), torch.get_rng_state()

    def take(shape: torch.Size, **_: Any) -> Tensor:
        if not queue or queue[0].shape != shape:
            raise RuntimeError(f"The case lacks the noise of shape {list(shape)} that is drawn.")
        return queue.pop(0).clone()

    def fill_uniform(tensor: Tensor, low: float, high: float) -> Tensor:
        return tensor.copy_(low + (high - low) * torch.special.ndtr(take(tensor.shape)))

    with (
        mock.patch("torch.distributions.normal._standard_normal", take),
        mock.patch("torch.randn_like", lambda like: take(like.shape)),
        mock.patch("torch.normal", lambda mean, std: mean + std * take(mean.shape)),
        mock.patch("torch.Tensor.uniform_", fill_uniform),
        mock.patch("torch.randperm", lambda count: take(torch.Size([count])).argsort()),
    ):
        yield
    if queue:
        raise RuntimeError("The case has noise that is never drawn.")
    if not torch.equal(state, torch.get_rng_state()):
        raise RuntimeError("Random numbers were drawn that the case does not record.")
