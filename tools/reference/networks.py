"""The networks and policies that the cases give to TorchRL."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, TensorDictModule
from torch import Tensor, nn
from torchrl.modules import IndependentNormal, OneHotCategorical, ProbabilisticActor, TanhNormal

from reference.sizes import Sizes

DISTRIBUTIONS = {
    "categorical": torch.distributions.Categorical,
    "one_hot": OneHotCategorical,
    "normal": IndependentNormal,
    "tanh_normal": TanhNormal,
}
# The shift to a small scale keeps tanh from saturating, where float32 loses its inverse.
SCALE_MAPPING = "biased_softplus_0.5"


class MLP(nn.Module):
    """Concatenates its inputs. Its parameter keys end in (name, layer index, weight or bias)."""

    def __init__(
        self, name: str, widths: list[int], activation: str, activate_last: bool = False
    ) -> None:
        super().__init__()
        self.name = name
        self.activation = getattr(torch, activation)
        self.activate_last = activate_last
        self.add_module(name, nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths)))

    def forward(self, *inputs: Tensor) -> Tensor:
        x = torch.cat(inputs, -1)
        *hidden, last = self.get_submodule(self.name)
        for layer in hidden:
            x = self.activation(layer(x))
        return self.activation(last(x)) if self.activate_last else last(x)


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def mlp(name: str, sizes: Sizes, outputs: int, activation: str, extra_inputs: int = 0) -> MLP:
    return MLP(name, [sizes.observation + extra_inputs, *sizes.hidden, outputs], activation)


def keyed(net: nn.Module, out_key: str, *extra_in_keys: str) -> TensorDictModule:
    return TensorDictModule(net, ["observation", *extra_in_keys], [out_key])


def head_width(distribution: str, sizes: Sizes) -> int:
    continuous = {"normal": sizes.action, "tanh_normal": 2 * sizes.action}
    return continuous.get(distribution, sizes.choices)


def policy(
    net: nn.Module,
    distribution: str,
    sizes: Sizes,
    pinned: TensorDict | None = None,
    **distribution_kwargs: Any,
) -> ProbabilisticActor:
    """With `pinned`, the actor's choice is always the action stored in that batch."""
    keys = ["loc", "scale"]
    if distribution == "normal":
        net = nn.Sequential(net, AddStateIndependentNormalScale(sizes.action))
    elif distribution == "tanh_normal":
        net = nn.Sequential(net, NormalParamExtractor(SCALE_MAPPING))
    else:
        keys = ["logits"]
    kind = DISTRIBUTIONS[distribution]
    if pinned is not None:
        stored = property(lambda _: pinned["action"])
        kind = type("Pinned", (kind,), {"deterministic_sample": stored, "mode": stored})
    return ProbabilisticActor(
        TensorDictModule(net, ["observation"], keys),
        in_keys=keys,
        distribution_class=kind,
        distribution_kwargs=distribution_kwargs,
        return_log_prob=True,
    )
