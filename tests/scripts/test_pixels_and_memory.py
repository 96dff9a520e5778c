"""Images, named observations, masks and memory, from configs.

Recall-v0 fails on a masked action, so every run on it that ends well has taken none.
"""

import json
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from sample_runs import SEED

CONFIGS = Path(__file__).resolve().parents[2] / "examples/configs"
CATCH, PPO, DQN = (CONFIGS / f"{name}.yaml" for name in ("dqn_catch", "ppo_recall", "dqn_recall"))
POLICY = "policy.safetensors"

# Without schedules, whose length would follow total_frames.
SHORT = {
    PPO: ["optimizer.lr=1e-3", "eval.episodes=5"],
    DQN: ["optimizer.lr=1e-3", "eval.episodes=5", "exploration.epsilon=0.3"],
}
SHORT[DQN] += ["trainer.warmup_frames=256", "replay.capacity=700"]
SHORT[CATCH] = SHORT[DQN]


def stem(recipe):
    return recipe.stem


def score(folder):
    return json.loads((folder / "summary.json").read_text())["eval_return_mean"]


def shapes(folder):
    return {name: tensor.shape for name, tensor in load_file(folder / POLICY).items()}


@pytest.mark.parametrize("recipe", [CATCH, PPO, DQN], ids=stem)
def test_recipe_learns_its_task(train, recipe):
    assert score(train(recipe, SEED)) > 0.9


@pytest.mark.parametrize("recipe", [CATCH, PPO, DQN], ids=stem)
def test_saved_policy_scores_the_same(wick, train, recipe):
    folder = train(recipe, SEED)
    printed = wick("eval", folder).stdout.split()[1]
    assert float(printed) == pytest.approx(score(folder), abs=0.051)


@pytest.mark.parametrize("recipe", [PPO, DQN], ids=stem)
def test_without_memory_it_learns_only_to_guess(train, recipe):
    folder = train(recipe, SEED, "network.recurrent.name=none", "eval.episodes=300")
    assert score(folder) < 0.5


@pytest.mark.parametrize("recipe", [CATCH, PPO, DQN], ids=stem)
def test_resume_in_mid_episode_gives_the_same_bytes(wick, train, tmp_path, recipe):
    wick("train", recipe, *SHORT[recipe], "total_frames=512", "--out", tmp_path)
    halfway = (tmp_path / POLICY).read_bytes()
    wick("resume", tmp_path, "total_frames=1024")
    unbroken = train(recipe, *SHORT[recipe], "total_frames=1024")
    assert halfway != (tmp_path / POLICY).read_bytes() == (unbroken / POLICY).read_bytes()


def test_stacked_frames_are_the_channels(train):
    found = shapes(train(CATCH, *SHORT[CATCH], "total_frames=1024"))
    assert found["network.encoder_observation.0.weight"] == (16, 2, 4, 4)
    # The side of 12 becomes (12 - 4) / 2 + 1 = 5.
    assert found["network.encoder_observation.3.weight"] == (128, 16 * 5 * 5)


ENCODERS = {  # The cue has four values, the clock is one number, and the GRU has 3 · 32 gates.
    "defaults": ("{}", {"recurrent.weight_ih": (96, 4 + 1)}),
    "ignored": ("{clock: {name: ignore}}", {"recurrent.weight_ih": (96, 4)}),
    "one_for_each": (
        "{cue: {name: mlp, features: 8}, clock: {name: mlp, hidden: [5], features: 2}}",
        {
            "encoder_cue.0.weight": (8, 4),
            "encoder_clock.0.weight": (5, 1),
            "encoder_clock.2.weight": (2, 5),
            "recurrent.weight_ih": (96, 8 + 2),
        },
    ),
}


@pytest.mark.parametrize(("encoders", "expected"), ENCODERS.values(), ids=ENCODERS)
def test_each_observation_has_its_encoder(train, encoders, expected):
    found = shapes(train(PPO, *SHORT[PPO], "total_frames=512", f"network.encoders={encoders}"))
    assert {name: found[f"network.{name}"] for name in expected} == expected


VARIANTS = {
    "a2c": (PPO, ["loss={name: a2c}", "network.recurrent.name=lstm"]),
    "klpen_vtrace": (PPO, ["loss={name: klpen_ppo}", "estimator.name=vtrace"]),
    "trunk": (PPO, ["network.shared_trunk=true", "env.normalize_observations=true"]),
    "stacked": (PPO, ["env.frame_stack=3", "fast_path=false"]),
    "quantiles": (DQN, ["loss={name: quantile_dqn, quantiles: 4}", "network.recurrent.name=gru"]),
    "rainbow": (
        DQN,
        [
            "loss={name: distributional_dqn, atoms: 5}",
            "network.dueling=true",
            "network.noisy_sigma=0.5",
            "replay.prioritized=true",
        ],
    ),
    "pixels": (CATCH, ["network.recurrent={size: 8}", "replay.n_step=3"]),
    "burn_in": (DQN, ["trainer.burn_in=3", "replay.n_step=2", "replay.prioritized=true"]),
    "discrete_sac": (PPO, ["loss={name: discrete_sac}", "trainer={warmup_frames: 256}"]),
    "own_critic": (PPO, ["network.critic.recurrent={name: lstm, size: 5}"]),
    "own_critic_workers": (PPO, ["network.critic.recurrent.size=5", "collector.workers=2"]),
    "pqn": (PPO, ["loss={name: pqn}"]),
}


@pytest.mark.parametrize(("recipe", "overrides"), VARIANTS.values(), ids=VARIANTS)
def test_memory_works_with_other_options(wick, train, recipe, overrides):
    folder = train(recipe, *SHORT[recipe], "total_frames=512", *overrides)
    assert json.loads((folder / "summary.json").read_text())["updates"] > 0
    assert "network.recurrent.weight_hh" in shapes(folder)
    wick("eval", folder)


MISTAKES = {
    "padding_for_other_layers": (
        [CATCH, "network.encoders.observation.padding=[1, 1]"],
        ["network.encoders.observation", "padding", "each of the 1 convolutions"],
    ),
    "pool_too_large": (
        [CATCH, "network.encoders.observation.pooling=[6]"],
        ["network.encoders.observation", "pool of 6", "only 5"],
    ),
    "unknown_cell": ([PPO, "network.recurrent.name=rnn"], ["network.recurrent.name", "gru, lstm"]),
    "kernel_too_large": (
        [CATCH, "network.encoders.observation.kernels=[13]"],
        ["network.encoders.observation", "Convolution 1", "kernel of 13"],
    ),
    "unknown_observation": (
        [PPO, "network.encoders.image.name=conv"],
        ["network.encoders.image", "cue, clock"],
    ),
    "conv_on_a_vector": (
        [PPO, "network.encoders.clock.name=conv"],
        ["network.encoders.clock", "height, width"],
    ),
    "nothing_observed": (
        [PPO, "network.encoders={cue: {name: ignore}, clock: {name: ignore}}"],
        ["network.encoders", "none of the observations"],
    ),
}


@pytest.mark.parametrize(("arguments", "parts"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_refused_before_training(wick, tmp_path, arguments, parts):
    message = wick("train", *arguments, status=2, cwd=tmp_path).stderr
    for part in parts:
        assert part in message
    assert not list(tmp_path.iterdir())
