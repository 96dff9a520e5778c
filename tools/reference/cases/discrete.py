"""Off-policy losses for discrete actions."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import nn
from torchrl import objectives as rl
from torchrl.modules import DistributionalQValueActor, QValueActor

from reference.batches import GAMMA, steps
from reference.case import Case, Options, case
from reference.losses import off_policy_case
from reference.networks import Apply, keyed, mlp, policy
from reference.sizes import Sizes

BOTH: Options = {"encoding": ("categorical", "one_hot")}
DQN: Options = {"loss_function": "l2", "delay_value": True, "double_dqn": False}
HUBER: Options = {"loss_function": "smooth_l1"}


def replayed(
    sizes: Sizes, encoding: str, n_step: bool = False, weighted: bool = False
) -> TensorDict:
    batch = steps(sizes, sizes.batch)
    batch["action"] = torch.randint(sizes.choices, (sizes.batch,))
    if encoding == "one_hot":
        batch["action"] = nn.functional.one_hot(batch["action"], sizes.choices)
    if n_step:
        batch["steps_to_next_obs"] = torch.randint(1, 4, (sizes.batch, 1))
    if weighted:
        batch["priority_weight"] = 0.1 + 0.9 * torch.rand(sizes.batch)
    return batch


@case("dqn_{encoding}", **BOTH, **DQN)
@case("dqn_{encoding}_no_delay", **BOTH, **DQN | {"delay_value": False})
@case("dqn_{encoding}_double", **BOTH, **DQN | HUBER | {"double_dqn": True})
@case("dqn_n_step", encoding="categorical", n_step=True, **DQN | HUBER)
@case("dqn_weighted", encoding="categorical", weighted=True, **DQN)
def dqn(
    sizes: Sizes, encoding: str, n_step: bool = False, weighted: bool = False, **options: Any
) -> Case:
    net = QValueActor(mlp("value", sizes, sizes.choices, "relu"), action_space=encoding)
    loss = rl.DQNLoss(net, action_space=encoding, **options)
    batch = replayed(sizes, encoding, n_step, weighted)
    return off_policy_case(loss, batch, {"action_space": encoding} | options)


@case("distributional_dqn_{encoding}", **BOTH, delay_value=True)
@case("distributional_dqn_no_delay", encoding="categorical", delay_value=False)
@case("distributional_dqn_n_step", encoding="categorical", n_step=True, delay_value=True)
def distributional_dqn(sizes: Sizes, encoding: str, n_step: bool = False, **options: Any) -> Case:
    support = 0.5 * torch.arange(sizes.atoms) - 2
    by_atom = Apply(lambda x: x.unflatten(-1, (sizes.atoms, sizes.choices)))
    logits = nn.Sequential(mlp("value", sizes, sizes.atoms * sizes.choices, "relu"), by_atom)
    net = DistributionalQValueActor(logits, support=support, action_space=encoding)
    batch = replayed(sizes, encoding, n_step)
    # Three terminal rewards land exactly on an atom: the first, an inner one and the last.
    rows = batch["next", "terminated"][:, 0].nonzero()[:3, 0]
    batch["next", "reward"][rows, 0] = support[[0, 3, -1]]
    loss = rl.DistributionalDQNLoss(net, gamma=GAMMA, **options)
    described = {
        "action_space": encoding,
        "atoms": sizes.atoms,
        "v_min": float(support[0]),
        "v_max": float(support[-1]),
    }
    return off_policy_case(loss, batch, described | options)


@case(
    "discrete_sac_{encoding}",
    **BOTH,
    num_qvalue_nets=2,
    loss_function="l2",
    alpha_init=0.3,
    fixed_alpha=False,
    delay_qvalue=True,
    target_entropy_weight=0.8,
)
def discrete_sac(sizes: Sizes, encoding: str, **options: Any) -> Case:
    actor = policy(mlp("actor", sizes, sizes.choices, "relu"), encoding, sizes)
    qvalue = keyed(mlp("qvalue", sizes, sizes.choices, "relu"), "action_value")
    loss = rl.DiscreteSACLoss(
        actor, qvalue, action_space=encoding, num_actions=sizes.choices, **options
    )
    described = {
        "distribution": encoding,
        "action_space": encoding,
        "target_entropy": float(loss.target_entropy),
    }
    return off_policy_case(loss, replayed(sizes, encoding), described | options)


@case("discrete_cql_{encoding}", **BOTH, loss_function="l2")
def discrete_cql(sizes: Sizes, encoding: str, **options: Any) -> Case:
    net = QValueActor(mlp("value", sizes, sizes.choices, "relu"), action_space=encoding)
    loss = rl.DiscreteCQLLoss(net, action_space=encoding, **options)
    made = off_policy_case(loss, replayed(sizes, encoding), {"action_space": encoding} | options)
    # The loss hands its target's weights over under a name that the estimator ignores.
    estimate = loss.value_estimator.value_estimate
    loss.value_estimator.value_estimate = lambda batch, params: estimate(batch, params)
    return made


@case(
    "discrete_iql_{encoding}",
    **BOTH,
    num_qvalue_nets=2,
    loss_function="l2",
    temperature=3.0,
    expectile=0.7,
)
def discrete_iql(sizes: Sizes, encoding: str, **options: Any) -> Case:
    actor = policy(mlp("actor", sizes, sizes.choices, "relu"), encoding, sizes)
    qvalue = keyed(mlp("qvalue", sizes, sizes.choices, "relu"), "state_action_value")
    value = keyed(mlp("value", sizes, 1, "relu"), "state_value")
    loss = rl.DiscreteIQLLoss(actor, qvalue, value, action_space=encoding, **options)
    described = {"distribution": encoding, "action_space": encoding}
    return off_policy_case(loss, replayed(sizes, encoding), described | options)
