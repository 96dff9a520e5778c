"""`wick list NAME`."""

import pytest


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("SAC", ["loss.gamma = 0.99", "loss.target.tau = 0.005", "loss.num_qvalue_nets = 2"]),
        ("clip_ppo", ["loss.clip_epsilon = 0.2", "at least 0 and at most 1, or a schedule"]),
        ("rmsprop", ["optimizer.lr = 0.01", "optimizer.alpha = 0.99"]),
        ("vtrace", ["estimator.rho_thresh = 1"]),
        ("trainer", ["trainer.steps = 128", "trainer.steps = 1\n"]),
        ("gym:LunarLander-v3", ["env.atari.frame_skip = 4"]),
        ("CartPole-v1", ["env.hide_velocity = false"]),
        ("Acrobot-v1", ["no keys of its own"]),
    ],
)
def test_it_gives_keys_with_their_defaults(wick, name, lines):
    output = wick("list", name).stdout
    for line in lines:
        assert line in output


def test_an_unknown_name_gets_a_guess(wick):
    assert 'Did you mean "clip_ppo"?' in wick("list", "clip_pp", status=2).stderr


@pytest.mark.parametrize(
    ("override", "advice"),
    [("hooks.mine={}", "add_hook"), ("replay.sampler.name=mine", "add_sampler")],
)
def test_a_part_that_is_not_registered_is_explained(wick, tmp_path, override, advice):
    config = tmp_path / "dqn.yaml"
    config.write_text("env: {name: CartPole-v1}\nloss: {name: dqn}\n")
    assert advice in wick("check", config, override, status=2).stderr
