"""The weights of TorchRL's modules, under their names in a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tensordict import TensorDict
from torch import Tensor, nn
from torchrl.objectives import LossModule

from reference.case import Tensors


@dataclass(frozen=True)
class Weight:
    name: str
    parameter: Tensor
    # TorchRL stacks an ensemble into one parameter. This picks a member.
    index: tuple[int, ...] = ()

    @property
    def value(self) -> Tensor:
        return self.parameter.data[self.index]


def weights_in(params: TensorDict, prefix: str = "") -> Iterator[Weight]:
    members = [(i,) for i in range(params.shape[0])] if params.ndim else [()]
    for key, parameter in params.items(include_nested=True, leaves_only=True):
        if key[-1] == "state_independent_scale":
            yield Weight("actor/log_std", parameter)
        elif key[-1] in ("weight", "bias"):
            net, layer, kind = key[-3:]
            for index in members:
                number = index[0] if index else ""
                yield Weight(f"{prefix}{net}{number}/{layer}.{kind}", parameter, index)


def module_weights(*modules: nn.Module) -> list[Weight]:
    return [weight for module in modules for weight in weights_in(TensorDict.from_module(module))]


def loss_weights(loss: LossModule) -> list[Weight]:
    weights: list[Weight] = []
    for name, child in loss.named_children():
        if name.endswith("_params"):
            weights += weights_in(child, "target_" if name.startswith("target_") else "")
    if hasattr(loss, "log_alpha"):
        weights.append(Weight("log_alpha", loss.log_alpha))
    return weights


def randomize(weights: Iterable[Weight]) -> None:
    """Draws every weight anew, so that targets and ensemble members all differ."""
    for weight in weights:
        if weight.name.endswith("weight"):
            weight.value.normal_(0, weight.value.shape[-1] ** -0.5)
        elif weight.name.endswith("bias"):
            weight.value.normal_(0, 0.2)
        elif weight.name.endswith("log_std"):
            weight.value.uniform_(-0.8, 0.3)


def values(weights: Iterable[Weight]) -> Tensors:
    return {f"param/{weight.name}": weight.value for weight in weights}


def gradients(weights: Iterable[Weight]) -> Tensors:
    return {
        f"grad/{weight.name}": weight.parameter.grad[weight.index]
        for weight in weights
        if weight.parameter.grad is not None
    }
