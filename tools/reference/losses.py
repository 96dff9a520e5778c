"""Turns a TorchRL loss and a batch into a case."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tensordict import TensorDict
from torch import Tensor
from torchrl import objectives as rl

from reference.batches import GAMMA, flatten
from reference.case import Case, Options, Tensors
from reference.noise import only_noise
from reference.weights import gradients, loss_weights, randomize, values


@dataclass(frozen=True)
class Quirks:
    """Where a loss of TorchRL's does not map one to one."""

    left_out: tuple[str, ...] = ()  # Terms that Wick lacks.
    # From the case's noise to the draws that the loss makes, in order.
    draws: Callable[[Tensors], Iterable[Tensor]] = dict.values


USUAL = Quirks()


def loss_case(
    loss: rl.LossModule,
    batch: TensorDict,
    options: Options,
    noise: Tensors | None = None,
    quirks: Quirks = USUAL,
) -> Case:
    """One call of the loss, and the gradient of its terms' sum. `noise` is in drawing order."""
    draws = {f"in/noise/{name}": draw for name, draw in (noise or {}).items()}
    weights = loss_weights(loss)

    def compute() -> Tensors:
        data = batch.clone()
        with only_noise(quirks.draws(noise or {})):
            terms = loss(data).exclude(*quirks.left_out)
        results = flatten("out", terms)
        if "td_error" in data:
            results["out/td_error"] = data["td_error"]
        if isinstance(loss, rl.KLPENPPOLoss):
            # It adapts beta in place, and its backward pass would read the new value.
            results["out/beta"] = loss.beta.clone()
            loss.beta.data.fill_(options["beta"])
        sum(term for key, term in terms.items() if key.startswith("loss")).backward()
        return results | gradients(weights)

    given = flatten("in", batch) | draws | values(weights)
    return Case({"class": type(loss).__name__} | options, given, compute)


def off_policy_case(
    loss: rl.LossModule,
    batch: TensorDict,
    options: Options,
    noise: Tensors | None = None,
    until: Callable[[], bool] = lambda: True,
    quirks: Quirks = USUAL,
) -> Case:
    """For a loss on ReLU networks that bootstraps. Draws its weights until `until()` holds."""
    if not isinstance(loss, rl.DistributionalDQNLoss):  # Its constructor takes gamma.
        loss.make_value_estimator(rl.ValueEstimators.TD0, gamma=GAMMA)
    randomize(loss_weights(loss))
    while not until():
        randomize(loss_weights(loss))
    return loss_case(loss, batch, {"activation": "relu", "gamma": GAMMA} | options, noise, quirks)
