"""Value estimators."""

from typing import Any

from tensordict import TensorDict
from torch import nn
from torchrl.objectives import value as rl

from reference.batches import GAMMA, act_as_older_policy, flatten, rollout
from reference.case import Case, Options, Tensors, case
from reference.networks import head_width, keyed, mlp, policy
from reference.noise import only_noise
from reference.sizes import Sizes
from reference.weights import Weight, module_weights, randomize, values

OUTPUTS = ("advantage", "value_target", "state_value", ("next", "state_value"))


def estimator_case(
    estimator: nn.Module, weights: list[Weight], batch: TensorDict, options: Options
) -> Case:
    def compute() -> Tensors:
        with only_noise():
            return flatten("out", estimator(batch.clone()).select(*OUTPUTS))

    described = {"class": type(estimator).__name__, "activation": "tanh", "gamma": GAMMA}
    return Case(described | options, flatten("in", batch) | values(weights), compute)


@case("td0", kind=rl.TD0Estimator)
@case("td1", kind=rl.TD1Estimator)
@case("td_lambda", kind=rl.TDLambdaEstimator, lmbda=0.9)
@case("gae", kind=rl.GAE, lmbda=0.9, average_gae=False)
@case("gae_averaged", kind=rl.GAE, lmbda=0.9, average_gae=True)
def from_critic(sizes: Sizes, kind: type[nn.Module], **options: Any) -> Case:
    batch = rollout(sizes)
    critic = keyed(mlp("critic", sizes, 1, "tanh"), "state_value")
    weights = module_weights(critic)
    randomize(weights)
    estimator = kind(gamma=GAMMA, value_network=critic, **options)
    return estimator_case(estimator, weights, batch, options)


@case("vtrace_{distribution}", distribution=("categorical", "normal"), rho_thresh=1.2, c_thresh=0.9)
def vtrace(sizes: Sizes, distribution: str, **options: Any) -> Case:
    batch = rollout(sizes)
    critic = keyed(mlp("critic", sizes, 1, "tanh"), "state_value")
    net = mlp("actor", sizes, head_width(distribution, sizes), "tanh")
    # TorchRL scores an action that the actor picks anew, and the paper the stored one.
    actor = policy(net, distribution, sizes, pinned=batch)
    weights = module_weights(critic, actor)
    randomize(weights)
    act_as_older_policy(actor, distribution, batch)
    estimator = rl.VTrace(gamma=GAMMA, value_network=critic, actor_network=actor, **options)
    return estimator_case(estimator, weights, batch, {"distribution": distribution} | options)
