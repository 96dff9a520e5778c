"""MAPPO, IPPO, the multi-agent advantage, QMIX and VDN."""

from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.modules import QMixer, QValueModule, VDNMixer
from torchrl.objectives import multiagent as rl
from torchrl.objectives.value import MultiAgentGAE

from reference.batches import GAMMA, rollout, steps
from reference.case import Case, case
from reference.cases.estimators import estimator_case
from reference.cases.on_policy import A2C, BOTH
from reference.losses import loss_case, off_policy_case
from reference.networks import DISTRIBUTIONS, head_width, keyed, mlp, policy
from reference.sizes import Sizes
from reference.weights import module_weights, randomize

AGENTS, STATE = 3, 5


def observations(sizes: Sizes, batch: TensorDict) -> Tensor:
    return torch.randn(*batch.shape, AGENTS, sizes.observation)


@case("mappo_{distribution}", kind=rl.MAPPOLoss, **BOTH, **A2C)
@case("ippo_categorical", kind=rl.IPPOLoss, distribution="categorical", **A2C)
def multi_agent_ppo(sizes: Sizes, kind: type[Any], distribution: str, **options: Any) -> Case:
    """The agents' advantages have different means and scales, which each loses by itself."""
    is_central = kind is rl.MAPPOLoss
    actor = policy(
        mlp("actor", sizes, head_width(distribution, sizes), "tanh"), distribution, sizes
    )
    network = mlp("critic", sizes, 1, "tanh", STATE if is_central else 0)
    critic = keyed(network, "state_value", *["state"] * is_central)
    randomize(module_weights(actor, critic))

    batch = TensorDict({}, [sizes.batch])
    batch["observation"] = observations(sizes, batch)
    if is_central:
        batch["state"] = torch.randn(sizes.batch, 1, STATE).repeat(1, AGENTS, 1)
    with torch.no_grad():
        keys = ["loc", "scale"] if distribution == "normal" else ["logits"]
        current = actor.module[0](batch.select("observation")).select(*keys)
        acting = DISTRIBUTIONS[distribution](**current)
    batch["action"] = acting.sample()
    batch["action_log_prob"] = acting.log_prob(batch["action"]) + 0.3 * torch.randn(
        sizes.batch, AGENTS
    )
    place = torch.arange(AGENTS).view(AGENTS, 1)
    batch["advantage"] = place + (1 + place) * torch.randn(sizes.batch, AGENTS, 1)
    batch["value_target"] = torch.randn(sizes.batch, AGENTS, 1)
    described = {"distribution": distribution, "activation": "tanh", "is_central": is_central}
    return loss_case(kind(actor, critic, **options), batch, described | options)


@case("multi_agent_gae_team", is_shared=True, lmbda=0.9, average_gae=False)
@case("multi_agent_gae_own", is_shared=False, lmbda=0.9, average_gae=False)
@case("multi_agent_gae_averaged", is_shared=False, lmbda=0.9, average_gae=True)
def multi_agent_gae(sizes: Sizes, is_shared: bool, **options: Any) -> Case:
    batch = rollout(sizes)
    after = batch["next"]
    now, after["observation"] = observations(sizes, batch), observations(sizes, batch)
    now[:, 1:] = torch.where(after["done"][:, :-1, None], now[:, 1:], after["observation"][:, :-1])
    batch["observation"] = now
    if not is_shared:
        after["reward"] = torch.arange(AGENTS).view(AGENTS, 1) + torch.randn(
            *batch.shape, AGENTS, 1
        )
    critic = keyed(mlp("critic", sizes, 1, "tanh"), "state_value")
    weights = module_weights(critic)
    randomize(weights)
    estimator = MultiAgentGAE(gamma=GAMMA, value_network=critic, **options)
    return estimator_case(estimator, weights, batch, options)


class EachAgent(nn.ModuleList):
    """One network for all the agents, or one for each."""

    def forward(self, observation: Tensor) -> Tensor:
        each = observation.unbind(-2)
        return torch.stack([self[i % len(self)](own) for i, own in enumerate(each)], -2)


class Mixer(nn.Module):
    """So that the keys of its parameters say "mixer"."""

    def __init__(self, mixer: nn.Module) -> None:
        super().__init__()
        self.mixer = mixer

    def forward(self, *inputs: Tensor) -> Any:
        return self.mixer(*inputs)


@case("qmix_shared", networks=1, mixing_embed_dim=6, loss_function="l2")
@case("qmix_separate", networks=AGENTS, mixing_embed_dim=6, loss_function="smooth_l1")
@case("vdn", networks=1, mixing_embed_dim=None, loss_function="l2")
def mixing(sizes: Sizes, networks: int, mixing_embed_dim: int | None, **options: Any) -> Case:
    batch = steps(sizes, sizes.batch).exclude("observation", ("next", "observation"))
    for step in (batch, batch["next"]):
        seen = {"observation": observations(sizes, batch)}
        step["agents"] = TensorDict(seen, [sizes.batch, AGENTS])
        if mixing_embed_dim:
            step["state"] = torch.randn(sizes.batch, STATE)
    batch["agents", "action"] = torch.randint(sizes.choices, (sizes.batch, AGENTS))

    each = EachAgent(mlp(f"value{i}", sizes, sizes.choices, "relu") for i in range(networks))
    values, chosen = ("agents", "action_value"), ("agents", "chosen_action_value")
    local = TensorDictSequential(
        TensorDictModule(each, [("agents", "observation")], [values]),
        QValueModule("categorical", values, out_keys=[("agents", "action"), values, chosen]),
    )
    if mixing_embed_dim:
        mixer, inputs = QMixer((STATE,), mixing_embed_dim, AGENTS, "cpu"), [chosen, "state"]
    else:
        mixer, inputs = VDNMixer(AGENTS, "cpu"), [chosen]
    team = TensorDictModule(Mixer(mixer), inputs, ["chosen_action_value"])
    loss = rl.QMixerLoss(local, team, action_space="categorical", **options)
    return off_policy_case(loss, batch, {"mixing_embed_dim": mixing_embed_dim} | options)
