"""REINFORCE, A2C and the PPO losses."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torchrl import objectives as rl

from reference.batches import act_as_older_policy, steps
from reference.case import Case, Options, case
from reference.losses import loss_case
from reference.networks import DISTRIBUTIONS, MLP, head_width, keyed, mlp, policy
from reference.sizes import Sizes
from reference.weights import module_weights, randomize

BOTH: Options = {"distribution": ("categorical", "normal")}
A2C: Options = {"entropy_bonus": True, "entropy_coeff": 0.03, "critic_coeff": 0.7}
PPO = A2C | {"loss_critic_type": "smooth_l1", "normalize_advantage": False, "clip_value": None}
CLIP = PPO | {"clip_epsilon": 0.15}
KLPEN = PPO | {"beta": 0.8, "increment": 2.0, "decrement": 0.5}
NORMALIZED: Options = {"normalize_advantage": True, "loss_critic_type": "l2"}


def actor_and_critic(
    sizes: Sizes, distribution: str, shared_trunk: bool
) -> tuple[nn.Module, nn.Module]:
    width = head_width(distribution, sizes)
    if shared_trunk:
        trunk = MLP("trunk", [sizes.observation, *sizes.hidden], "tanh", activate_last=True)
        actor = nn.Sequential(trunk, MLP("actor", [sizes.hidden[-1], width], "tanh"))
        critic = nn.Sequential(trunk, MLP("critic", [sizes.hidden[-1], 1], "tanh"))
    else:
        actor, critic = mlp("actor", sizes, width, "tanh"), mlp("critic", sizes, 1, "tanh")
    return policy(actor, distribution, sizes), keyed(critic, "state_value")


def covers_clip_range(ratio: Tensor, advantage: Tensor, epsilon: float) -> bool:
    """Both signs of advantage below, inside and above the range, and no ratio at its edge."""
    side = (ratio > 1 + epsilon).long() - (ratio < 1 - epsilon).long()
    combinations = set(zip(side.tolist(), (advantage > 0).tolist(), strict=True))
    return len(combinations) == 6 and bool((((ratio - 1).abs() - epsilon).abs() > 1e-3).all())


def add_experience(
    batch: TensorDict, actor: nn.Module, critic: nn.Module, distribution: str, epsilon: float
) -> TensorDict:
    """Fills in an older policy's actions, values and advantages, and returns its parameters."""
    current = actor.get_dist(batch.select("observation"))
    value = critic(batch.select("observation"))["state_value"]
    batch["state_value"] = value + 0.4 * torch.randn_like(value)
    while True:
        old = act_as_older_policy(actor, distribution, batch)
        batch["advantage"] = 0.3 + 1.5 * torch.randn_like(value)
        batch["value_target"] = batch["state_value"] + batch["advantage"]
        ratio = (current.log_prob(batch["action"]) - batch["action_log_prob"]).exp()
        if covers_clip_range(ratio, batch["advantage"][:, 0], epsilon):
            return old


def on_policy_case(
    kind: type[rl.LossModule],
    sizes: Sizes,
    distribution: str,
    shared_trunk: bool = False,
    kl_over_dtarg: float | None = None,
    **options: Any,
) -> Case:
    """`kl_over_dtarg` keeps the older policy in the batch, and sets `dtarg` from its distance."""
    actor, critic = actor_and_critic(sizes, distribution, shared_trunk)
    batch = steps(sizes, sizes.batch)
    randomize(module_weights(actor, critic))
    with torch.no_grad():
        old = add_experience(batch, actor, critic, distribution, options.get("clip_epsilon", 0.2))
        if kl_over_dtarg is not None:
            batch.update(old)
            current = actor.get_dist(batch.select("observation"))
            kl = torch.distributions.kl_divergence(DISTRIBUTIONS[distribution](**old), current)
            options["dtarg"] = round(float(kl.mean()) / kl_over_dtarg, 4)
    described = {"distribution": distribution, "activation": "tanh", "shared_trunk": shared_trunk}
    return loss_case(kind(actor, critic, **options), batch, described | options)


@case("reinforce_{distribution}", **BOTH, loss_critic_type="smooth_l1")
def reinforce(sizes: Sizes, **options: Any) -> Case:
    return on_policy_case(rl.ReinforceLoss, sizes, **options)


@case("a2c_{distribution}_{loss_critic_type}", **BOTH, **A2C, loss_critic_type=("l2", "smooth_l1"))
def a2c(sizes: Sizes, **options: Any) -> Case:
    return on_policy_case(rl.A2CLoss, sizes, **options)


@case("ppo_{distribution}", **BOTH, **PPO)
@case("ppo_{distribution}_normalized", **BOTH, **PPO | NORMALIZED)
def ppo(sizes: Sizes, **options: Any) -> Case:
    return on_policy_case(rl.PPOLoss, sizes, **options)


@case("clip_ppo_{distribution}", **BOTH, **CLIP)
@case("clip_ppo_{distribution}_normalized", **BOTH, **CLIP | NORMALIZED)
@case("clip_ppo_{distribution}_clip_value", **BOTH, **CLIP | NORMALIZED | {"clip_value": 0.25})
@case("clip_ppo_{distribution}_shared_trunk", **BOTH, **CLIP, shared_trunk=True)
def clip_ppo(sizes: Sizes, **options: Any) -> Case:
    return on_policy_case(rl.ClipPPOLoss, sizes, **options)


# Beta changes when the KL divergence leaves [dtarg / 1.5, 1.5 dtarg].
@case("klpen_ppo_{distribution}_beta_up", **BOTH, kl_over_dtarg=1.7)
@case("klpen_ppo_normal_beta_kept", distribution="normal", kl_over_dtarg=1.3)
@case("klpen_ppo_categorical_beta_kept", distribution="categorical", kl_over_dtarg=1 / 1.3)
@case("klpen_ppo_{distribution}_beta_down", **BOTH, kl_over_dtarg=1 / 1.7)
def klpen_ppo(sizes: Sizes, **options: Any) -> Case:
    return on_policy_case(rl.KLPENPPOLoss, sizes, **KLPEN, **options)
