"""Behaviour cloning, GAIL's discriminator and RND's predictor."""

from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torchrl import objectives as rl

from reference.batches import flatten
from reference.case import Case, Options, Tensors, case
from reference.cases.continuous import (
    BOUNDS,
    TANH_NORMAL,
    deterministic_actor,
    replayed,
    tanh_normal_actor,
)
from reference.losses import loss_case
from reference.networks import keyed, mlp
from reference.sizes import Sizes
from reference.weights import Weight, gradients, loss_weights, module_weights, randomize, values

RELU: Options = {"activation": "relu"}


def demonstrations(sizes: Sizes) -> TensorDict:
    return replayed(sizes).select("observation", "action")


def cloning_case(loss: rl.LossModule, batch: TensorDict, options: Options) -> Case:
    randomize(loss_weights(loss))
    return loss_case(loss, batch, RELU | options)


@case("bc_{loss_function}", loss_function=("l1", "l2", "smooth_l1"))
def bc_distance(sizes: Sizes, **options: Any) -> Case:
    loss = rl.BCLoss(deterministic_actor(sizes), **options)
    return cloning_case(loss, demonstrations(sizes), BOUNDS | options)


@case("bc_categorical")
def bc_categorical(sizes: Sizes) -> Case:
    batch = demonstrations(sizes)
    batch["action"] = torch.randint(sizes.choices, (sizes.batch,))
    # TorchRL takes what the actor writes under the action's key for logits.
    loss = rl.BCLoss(keyed(mlp("actor", sizes, sizes.choices, "relu"), "action"))
    return cloning_case(loss, batch, {"distribution": "categorical"})


@case("bc_tanh_normal")
def bc_tanh_normal(sizes: Sizes) -> Case:
    loss = rl.BCLoss(tanh_normal_actor(sizes))
    return cloning_case(loss, demonstrations(sizes), TANH_NORMAL)


def plain_case(
    loss: rl.LossModule,
    weights: list[Weight],
    own: TensorDict,
    theirs: TensorDict,
    options: Options,
) -> Case:
    """`own` is the batch with Wick's keys, and `theirs` the same tensors with TorchRL's."""
    randomize(weights)

    def compute() -> Tensors:
        terms = loss(theirs.clone())
        sum(terms.values()).backward()
        return flatten("out", terms) | gradients(weights)

    given = flatten("in", own) | values(weights)
    return Case({"class": type(loss).__name__} | RELU | options, given, compute)


@case("gail")
def gail(sizes: Sizes) -> Case:
    own, expert = demonstrations(sizes), demonstrations(sizes)
    logit = mlp("discriminator", sizes, 1, "relu", sizes.action)
    chance = TensorDictSequential(
        keyed(logit, "logit", "action"), TensorDictModule(nn.Sigmoid(), ["logit"], ["d_logits"])
    )
    loss = rl.GAILLoss(chance)
    theirs = expert.copy().update({f"collector_{key}": value for key, value in own.items()})
    return plain_case(loss, loss_weights(loss), own.set("expert", expert), theirs, BOUNDS)


@case("rnd")
def rnd(sizes: Sizes) -> Case:
    batch = replayed(sizes).select(("next", "observation"))
    predictor, fixed = (mlp(name, sizes, sizes.atoms, "relu") for name in ("predictor", "fixed"))
    loss = rl.RNDLoss(predictor, fixed, update_fraction=1.0)
    return plain_case(loss, module_weights(predictor, fixed), batch, batch, {})
