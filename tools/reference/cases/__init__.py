"""The cases. Each is a function under `@case`, in the module of its family."""

from reference.cases import (
    continuous,
    discrete,
    envs,
    estimators,
    imitation,
    multi_agent,
    on_policy,
    quantile,
    soft,
)

__all__ = [
    "continuous",
    "discrete",
    "envs",
    "estimators",
    "imitation",
    "multi_agent",
    "on_policy",
    "quantile",
    "soft",
]
