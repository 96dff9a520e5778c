"""Off-policy losses for continuous actions."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import nn
from torchrl import objectives as rl
from torchrl.data import Bounded

from reference.batches import steps
from reference.case import Case, Options, Tensors, case
from reference.losses import off_policy_case
from reference.networks import SCALE_MAPPING, Apply, keyed, mlp, policy
from reference.sizes import Sizes

LOW, HIGH = -1.0, 2.0  # Off centre, so that a missing shift or scale shows.
BOUNDS: Options = {"low": LOW, "high": HIGH}
TANH_NORMAL = BOUNDS | {"distribution": "tanh_normal", "scale_mapping": SCALE_MAPPING}

TWINS: Options = {"num_qvalue_nets": 2, "loss_function": "l2"}
TRIPLETS: Options = {"num_qvalue_nets": 3, "loss_function": "smooth_l1"}
TD3: Options = {"policy_noise": 0.6, "noise_clip": 0.9, "delay_actor": True, "delay_qvalue": True}


def replayed(sizes: Sizes) -> TensorDict:
    batch = steps(sizes, sizes.batch)
    batch["action"] = LOW + (HIGH - LOW) * (0.02 + 0.96 * torch.rand(sizes.batch, sizes.action))
    return batch


def action_noise(sizes: Sizes, *names: str) -> Tensors:
    return {name: torch.randn(sizes.batch, sizes.action) for name in names}


def action_spec(sizes: Sizes) -> Bounded:
    return Bounded(LOW, HIGH, (sizes.action,))


def q_critic(sizes: Sizes, name: str = "qvalue", outputs: int = 1) -> nn.Module:
    return keyed(mlp(name, sizes, outputs, "relu", sizes.action), "state_action_value", "action")


def tanh_normal_actor(sizes: Sizes) -> nn.Module:
    return policy(mlp("actor", sizes, 2 * sizes.action, "relu"), "tanh_normal", sizes, **BOUNDS)


def deterministic_actor(sizes: Sizes) -> nn.Module:
    squash = Apply(lambda x: (HIGH + LOW) / 2 + (HIGH - LOW) / 2 * x.tanh())
    return keyed(nn.Sequential(mlp("actor", sizes, sizes.action, "relu"), squash), "action")


@case("ddpg", loss_function="l2", delay_actor=False, delay_value=True)
@case("ddpg_delay_actor", loss_function="smooth_l1", delay_actor=True, delay_value=True)
def ddpg(sizes: Sizes, **options: Any) -> Case:
    batch, critic = replayed(sizes), q_critic(sizes, "value")
    loss = rl.DDPGLoss(deterministic_actor(sizes), critic, **options)
    return off_policy_case(loss, batch, BOUNDS | options)


@case("sac", **TWINS, alpha_init=0.3, fixed_alpha=False, delay_qvalue=True)
@case("sac_fixed_alpha", **TRIPLETS, alpha_init=0.3, fixed_alpha=True, delay_qvalue=True)
def sac(sizes: Sizes, **options: Any) -> Case:
    batch, critic = replayed(sizes), q_critic(sizes)
    loss = rl.SACLoss(tanh_normal_actor(sizes), critic, action_spec=action_spec(sizes), **options)
    noise = action_noise(sizes, "next_action", "action")
    described = TANH_NORMAL | {"target_entropy": float(loss.target_entropy)}
    return off_policy_case(loss, batch, described | options, noise)


@case("td3", kind=rl.TD3Loss, **TWINS, **TD3)
@case("td3_smooth_l1", kind=rl.TD3Loss, **TRIPLETS, **TD3)
@case("td3_bc", kind=rl.TD3BCLoss, **TWINS, **TD3, alpha=2.0)
def td3(sizes: Sizes, kind: type[rl.LossModule], **options: Any) -> Case:
    batch, critic = replayed(sizes), q_critic(sizes)
    loss = kind(deterministic_actor(sizes), critic, action_spec=action_spec(sizes), **options)
    noise = action_noise(sizes, "next_action")

    def passes_both_bounds() -> bool:
        with loss.target_actor_network_params.to_module(loss.actor_network):
            action = loss.actor_network(batch["next"].clone())["action"]
        step = (loss.policy_noise * noise["next_action"]).clamp(-loss.noise_clip, loss.noise_clip)
        return bool((action + step).min() < LOW and (action + step).max() > HIGH)

    return off_policy_case(loss, batch, BOUNDS | options, noise, until=passes_both_bounds)


@case("iql", **TWINS, temperature=3.0, expectile=0.7)
def iql(sizes: Sizes, **options: Any) -> Case:
    batch, critic, actor = replayed(sizes), q_critic(sizes), tanh_normal_actor(sizes)
    value = keyed(mlp("value", sizes, 1, "relu"), "state_value")
    loss = rl.IQLLoss(actor, critic, value, **options)

    def reaches_weight_cap_and_both_expectile_sides() -> bool:
        targets = []
        for member in loss.target_qvalue_network_params.unbind(0):
            with member.to_module(loss.qvalue_network):
                targets.append(loss.qvalue_network(batch.clone())["state_action_value"])
        gap = torch.stack(targets).amin(0) - loss.value_network(batch.clone())["state_value"]
        capped = (loss.temperature * gap).exp() > 100
        return bool((gap < 0).sum() >= 8 and 1 <= capped.sum() <= 4)

    return off_policy_case(
        loss, batch, TANH_NORMAL | options, until=reaches_weight_cap_and_both_expectile_sides
    )
