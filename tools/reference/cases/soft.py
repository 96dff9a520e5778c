"""The relatives of SAC."""

from typing import Any

import torch
from torchrl import objectives as rl
from torchrl.data import Bounded

from reference.case import Case, Options, Tensors, case
from reference.cases.continuous import (
    TANH_NORMAL,
    TRIPLETS,
    TWINS,
    action_noise,
    action_spec,
    q_critic,
    replayed,
    tanh_normal_actor,
)
from reference.losses import Quirks, off_policy_case
from reference.networks import mlp, policy
from reference.sizes import Sizes

ALPHA: Options = {"alpha_init": 0.3, "fixed_alpha": False}


def described(loss: rl.LossModule, options: Options) -> Options:
    return TANH_NORMAL | {"target_entropy": float(loss.target_entropy)} | options


@case("tqc", **ALPHA, num_qvalue_nets=2, top_quantiles_to_drop_per_net=2)
@case("tqc_drop_none", **ALPHA, num_qvalue_nets=3, top_quantiles_to_drop_per_net=0)
def tqc(sizes: Sizes, **options: Any) -> Case:
    batch, critic = replayed(sizes), q_critic(sizes, outputs=sizes.quantiles)
    loss = rl.TQCLoss(tanh_normal_actor(sizes), critic, action_spec=action_spec(sizes), **options)
    noise = action_noise(sizes, "next_action", "action")
    return off_policy_case(loss, batch, described(loss, options), noise)


@case("crossq", **ALPHA, **TWINS)
@case("crossq_smooth_l1", **ALPHA, **TRIPLETS)
def crossq(sizes: Sizes, **options: Any) -> Case:
    batch, actor = replayed(sizes), tanh_normal_actor(sizes)
    loss = rl.CrossQLoss(actor, q_critic(sizes), action_spec=action_spec(sizes), **options)
    noise = action_noise(sizes, "next_action", "action")
    return off_policy_case(
        loss, batch, described(loss, options), noise, quirks=Quirks(("log_prob",))
    )


@case("redq", **ALPHA, num_qvalue_nets=5, sub_sample_len=2, loss_function="l2")
@case("redq_three", **ALPHA, num_qvalue_nets=4, sub_sample_len=3, loss_function="smooth_l1")
def redq(sizes: Sizes, **options: Any) -> Case:
    batch, actor = replayed(sizes), tanh_normal_actor(sizes)
    loss = rl.REDQLoss(actor, q_critic(sizes), action_spec=action_spec(sizes), **options)
    noise = action_noise(sizes, "next_action", "action")
    noise["members"] = torch.randn(sizes.batch, options["num_qvalue_nets"])
    quirks = Quirks(
        ("state_action_value_actor", "action_log_prob_actor", "next.state_value", "target_value"),
        lambda n: [n["members"][0], torch.stack([n["action"], n["next_action"]])],
    )
    return off_policy_case(loss, batch, described(loss, options), noise, quirks=quirks)


CQL: Options = ALPHA | {"min_q_weight": 1.5, "num_random": 3}


@case("cql", **CQL, loss_function="l2", temperature=1.0, deterministic_backup=True)
@case("cql_soft", **CQL, loss_function="smooth_l1", temperature=0.7, deterministic_backup=False)
def cql(sizes: Sizes, **options: Any) -> Case:
    # TorchRL draws its uniform actions from [-1, 1], whatever the bounds are.
    bounds = {"low": -1.0, "high": 1.0}
    batch = replayed(sizes)
    batch["action"] = 1.9 * torch.rand(sizes.batch, sizes.action) - 0.95
    actor = policy(mlp("actor", sizes, 2 * sizes.action, "relu"), "tanh_normal", sizes, **bounds)
    spec = Bounded(-1.0, 1.0, (sizes.action,))
    loss = rl.CQLLoss(actor, q_critic(sizes), action_spec=spec, **options)
    noise = action_noise(sizes, "next_action", "action")
    several = ("uniform", "actions", "next_actions")
    noise |= {
        name: torch.randn(sizes.batch, options["num_random"], sizes.action) for name in several
    }

    def draws(given: Tensors) -> list[torch.Tensor]:
        flat = [given[name].flatten(0, 1) for name in several]
        return [given["next_action"], *flat, given["action"], given["action"]]

    all_options = described(loss, options) | bounds | {"num_qvalue_nets": 2}
    return off_policy_case(
        loss, batch, all_options, noise, quirks=Quirks(("loss_actor_bc",), draws)
    )
