"""Runs of several agents from the command line: teams, self-play, matches and PettingZoo."""

import json
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import yaml
from safetensors.numpy import load_file

from processes import finish, wait_for_frame
from sample_runs import (
    CHECKPOINT,
    CONFIGS,
    SEED,
    column,
    logged_frames,
    policy_bytes,
    rows,
    summary,
)

SPREAD = [CONFIGS / "mappo_spread.yaml", "total_frames=1600", "env.num_envs=8", "eval.episodes=4"]
GAME = [CONFIGS / "selfplay_tictactoe.yaml", "total_frames=8192", "env.num_envs=32"]
QMIX = [CONFIGS / "qmix_twostep.yaml", "total_frames=300", "eval.episodes=4"]
ZOO = Path(__file__).with_name("zoo_envs.py")


def config(folder, **sections):
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(sections))
    return path


def zoo(folder, name, env=(), **sections):
    own = {"name": f"pettingzoo:{name}", "import": str(ZOO), "python": sys.executable}
    usual = {"total_frames": 96, "loss": {"name": "mappo"}, "trainer": {"steps": 12}}
    usual |= {"eval": {"episodes": 4}, "env": own | {"num_envs": 2, "processes": 1} | dict(env)}
    return config(folder, **usual | sections)


def match(wick, *arguments):
    return json.loads(wick("match", *arguments, "--json").stdout)


@pytest.mark.parametrize(("recipe", "best"), [("qmix", 8), ("vdn", 7)])
def test_qmix_learns_8_and_vdn_7(train, recipe, best):
    assert summary(train(CONFIGS / f"{recipe}_twostep.yaml", SEED))["eval_return_mean"] == best


MEMORY, STEADY = "network.recurrent.size=8", "optimizer.lr=1e-3"


@pytest.mark.parametrize(
    ("total", "run"),
    [
        (1600, (*SPREAD, MEMORY, STEADY, "agents={share_weights: false, reward: team}")),
        (300, (*QMIX, MEMORY, "env={name: Spread-v0, normalize_observations: true}")),
        (300, (*QMIX, "env.name=TicTacToe-v0", "self_play.every_frames=40")),
        (8192, (*GAME, MEMORY, STEADY, "self_play={every_frames: 512, pool: 2}")),
    ],
    ids=["mappo", "qmix", "qmix self-play", "recurrent opponents"],
)
def test_a_run_compiles_and_goes_on_exactly(wick, train, tmp_path, total, run):
    said = wick("train", *run, f"total_frames={total // 2}", "--out", tmp_path / "run").stdout
    assert "every operator has a kernel" in said
    assert "acting:" not in said
    assert "never updated" not in said
    assert "inexact" not in wick("resume", tmp_path / "run", f"total_frames={total}").stdout
    assert policy_bytes(tmp_path / "run") == policy_bytes(train(*run))


@pytest.mark.parametrize("loss", ["clip_ppo", "dqn"])
def test_killed_self_play_resumes_to_the_same_bytes(wick, start, tmp_path, loss):
    frames, chance = 40_960, random.Random(loss)
    replay = {"updates_per_frame": 0.05, "batch_size": 64} if loss == "dqn" else {}
    path = config(
        tmp_path,
        total_frames=frames,
        env={"name": "ConnectFour-v0", "num_envs": 16},
        self_play={"pool": 3, "every_frames": 2000, "opponents": ["win_or_block"]},
        loss={"name": loss},
        trainer={"steps": 16} | replay,
        checkpoint={"every_frames": frames // 40},
    )
    wick("train", path, "--out", tmp_path / "unbroken")
    folder = tmp_path / "run"
    process = start("train", path, "--out", folder)
    for _ in range(3):
        wait_for_frame(process, folder, logged_frames(folder) + chance.uniform(0.1, 0.2) * frames)
        time.sleep(chance.uniform(0, 0.01))
        process.kill()
        finish(process, -signal.SIGKILL)
        process = start("resume", folder)
    assert "inexact" not in finish(process, 0)

    assert policy_bytes(folder) == policy_bytes(tmp_path / "unbroken")
    assert rows(folder) == rows(tmp_path / "unbroken")
    resumed, unbroken = (load_file(run / CHECKPOINT) for run in (folder, tmp_path / "unbroken"))
    assert "hooks.self_play.pool.3.rating" in resumed
    differing = [key for key in unbroken if resumed[key].tobytes() != unbroken[key].tobytes()]
    assert differing == ["seconds"]


def test_workers_repeat_with_a_pool(wick, train, tmp_path):
    run = (*GAME, "collector.workers=2")
    wick("train", *run, "--out", tmp_path / "again")
    assert policy_bytes(tmp_path / "again") == policy_bytes(train(*run))
    assert column(tmp_path / "again", "self_play/versions")[-1] == 8


def test_match_counts_both_seats_and_rates(wick, train):
    run = str(train(*GAME))
    results = match(wick, run, "perfect", "random", "--games", 201)
    assert [pair["players"] for pair in results] == [
        [run, "perfect"],
        [run, "random"],
        ["perfect", "random"],
    ]
    counts = ("wins", "draws", "losses")
    for pair in results:
        assert [sum(seat[key] for key in counts) for seat in pair["seats"]] == [101, 100]
        assert all(pair[key] == sum(seat[key] for seat in pair["seats"]) for key in counts)
        assert pair["score_low"] <= pair["score"] <= pair["score_high"]
    assert results[0]["wins"] == results[2]["losses"] == 0
    assert results[2]["ratings"][0] > results[2]["ratings"][1] + 200
    assert "from seat 2" in wick("match", run, "random").stdout


def test_a_match_that_repeats_one_game_says_so(wick, train):
    run = train(*GAME)
    (pair,) = match(wick, run, run)
    assert pair["repeats"]
    assert pair["wins"] == pair["losses"]
    assert pair["score_high"] - pair["score_low"] > 0.8
    assert not match(wick, run, run, "--explore")[0]["repeats"]


def test_match_names_what_is_wrong(wick, train):
    game, team, alone = train(*GAME), train(*SPREAD), train(CONFIGS / "ppo_cartpole.yaml", GAME[1])
    for arguments, words in [
        ([game], "at least two"),
        ([game, "randon"], 'Did you mean "random"'),
        ([game, team], "same agents"),
        ([alone, "random"], "one agent"),
        (["random", "perfect"], "folder of a run"),
        ([team, "perfect"], "cannot play this game"),
        ([game, "random", "--games", 1], "--games"),
    ]:
        assert words in wick("match", *arguments, status=2).stderr


def test_a_saved_run_is_an_opponent_and_a_start(wick, train, tmp_path):
    first = train(*GAME)
    said = wick("eval", first, f"eval.opponent={first}", "--json").stdout
    assert set(json.loads(said)["logged"]) == {"win", "draw", "loss"}
    changes = [f"self_play.opponents=[{first}]", f"init.from={first}", "optimizer.lr=0"]
    wick("train", *GAME, *changes, "agents.share_weights=false", "--out", tmp_path / "second")
    assert column(tmp_path / "second", f"self_play/score/{first.name}")
    against_random = [match(wick, run, "random")[0] for run in (first, tmp_path / "second")]
    assert against_random[0]["seats"] == against_random[1]["seats"]


def test_an_export_acts_as_its_agent_did_in_a_rollout(wick, train, tmp_path):
    run = train(*SPREAD, "agents={share_weights: false, ids: true}")
    assert "--agent" in wick("export", run, "--out", tmp_path / "a.onnx", status=2).stderr
    wick("export", run, "--out", tmp_path / "a.onnx", "--agent", "agents_2")
    wick("rollout", run, "--episodes", 2, "--out", tmp_path / "steps.npz")
    steps = np.load(tmp_path / "steps.npz")
    assert np.allclose(steps["agents.reward"], steps["reward"][:, None])
    inputs = {"observation": steps["agents.observation"][:, 2], "agent": np.full(50, 2)}
    (actions,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(["action"], inputs)
    assert actions.tolist() == steps["agents.action"][:, 2].tolist()


def test_a_game_is_filmed_and_swept(wick, train, tmp_path):
    assert "frames to" in wick("rollout", train(*GAME), "--out", tmp_path / "game.gif").stdout
    wick("sweep", *GAME, "self_play.draw=[hard,recent]", "--out", tmp_path / "sweep")
    assert len(list((tmp_path / "sweep").glob("**/summary.json"))) >= 2


@pytest.mark.parametrize(
    ("run", "change", "words"),
    [
        (SPREAD, "env.frame_stack=2", "network.recurrent"),
        (SPREAD, "env.normalize_rewards=true", "loss.normalize_value"),
        (SPREAD, "network.shared_trunk=true", "reads the state"),
        (SPREAD, "groups.agent={}", 'Did you mean "agents"'),
        (SPREAD, "groups.agents.loss.entropy_coef=1", "entropy_coeff"),
        (SPREAD, "env.name=CartPole-v1", "several agents"),
        ([CONFIGS / "ppo_cartpole.yaml"], "self_play={}", "several agents"),
        (GAME, "self_play.opponents=[nowhere/run]", "neither a run nor an opponent"),
        (QMIX, "replay.from=steps.npz", "saved steps"),
    ],
)
def test_a_mistake_names_its_fix(wick, run, change, words):
    assert words in wick("check", *run, change, status=2).stderr


def test_pettingzoo_agents_leave_and_join(wick, tmp_path):
    groups = {"runner": {"loss": {"name": "vdn"}, "trainer": {"warmup_frames": 8}}}
    run = tmp_path / "run"
    wick("train", zoo(tmp_path, "zoo_envs.Relay", groups=groups), "--out", run)
    assert set(column(run, "episode_return")) == set(column(run, "runner/episode_return")) == {3}
    assert set(column(run, "referee/episode_length")) == {1}
    logged = {"return/runner": 3, "return/referee": 1, "runner_1/time": 2}
    assert summary(run)["eval_logged"] == logged
    assert "resumed at frame 96" in wick("resume", run, "total_frames=144").stdout


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("shape", "agent runner_1: the observation has the shape"),
        ("stranger", "agent runner0 is not among the possible_agents"),
        ("number", "as dicts, by agent"),
    ],
)
def test_pettingzoo_names_the_fault(wick, tmp_path, fault, words):
    path = zoo(tmp_path, "zoo_envs.Relay", {"kwargs": {"fault": fault}})
    assert words in wick("train", path, status=1).stderr


def test_self_play_refuses_the_reward_of_a_team_that_holds_every_side(wick, tmp_path):
    path = zoo(tmp_path, "tests/nim_v0", self_play={}, agents={"reward": "team"})
    assert "Give the environment `teams`" in wick("check", path, status=2).stderr
    wick("check", path, "env.teams=[0, 1]")


def test_self_play_learns_a_turn_based_pettingzoo_game(wick, tmp_path):
    sections = {"total_frames": 6000, "self_play": {}, "optimizer": {"lr": 3e-3}}
    wick("train", zoo(tmp_path, "tests/nim_v0", **sections), SEED, "--out", tmp_path / "run")
    assert match(wick, tmp_path / "run", "random")[0]["seats"][0]["wins"] == 50


def test_both_forms_of_a_pettingzoo_task_give_the_same_return(wick, tmp_path):
    returns = []
    for form in ("parallel_env", "env"):
        path = zoo(tmp_path, f"mpe2.simple_spread_v4.{form}", optimizer={"lr": 0})
        wick("train", path, "--out", tmp_path / form)
        returns.append(summary(tmp_path / form)["eval_return_mean"])
    assert returns[0] == pytest.approx(returns[1])


def test_equal_players_score_a_half_among_four_sides(wick, tmp_path):
    wick("train", zoo(tmp_path, "zoo_envs.Lottery"), "--out", tmp_path / "run")
    (pair,) = match(wick, tmp_path / "run", "random", "--games", 2000)
    assert pair["wins"] == pytest.approx(500, abs=100)
    assert pair["score"] == pytest.approx(0.5, abs=0.04)


def test_groups_keep_their_own_defaults_through_a_resume(wick, tmp_path):
    path = zoo(tmp_path, "zoo_envs.Lottery", {"kwargs": {"camera": True}}, loss={"name": "ippo"})
    wick("train", path, "--out", tmp_path / "run")
    wick("resume", tmp_path / "run", "total_frames=120")
    said = wick("check", tmp_path / "run" / "config.yaml", "loss.entropy_coeff=0.5").stderr
    assert "loss.entropy_coeff has no effect" in said
    assert "no effect" not in wick("check", path, "groups.camera.trainer.steps=6").stderr


def test_an_opponent_beside_the_config_is_found_from_anywhere(wick, train, tmp_path):
    first = train(*GAME)
    changes = [f"self_play.opponents=[{first.name}]", f"eval.opponent={first.name}"]
    wick("train", *GAME, *changes, "--out", tmp_path / "run", cwd=first.parent)
    wick("resume", tmp_path / "run", "total_frames=9216")


def test_what_is_lost_at_a_time_limit_or_with_an_opponent_is_noted(wick):
    assert "without a last observation" in wick("train", *GAME, "env.max_episode_steps=3").stdout
    assert "not rated" in wick("train", *GAME, "self_play.pool=1", "trainer.steps=2").stdout


def test_pettingzoo_reads_the_progress_and_counts_those_that_leave_early(train, tmp_path):
    folder = train(zoo(tmp_path, "zoo_envs.Race"))
    assert column(folder, "env/player_0/is_success")[-1] == 1
    assert column(folder, "env/opponent_0/is_success")[-1] == 0
    assert summary(folder)["eval_return_mean"] == 1 / 2 + 1  # Means over those that act.


def test_each_agent_with_its_own_weights_gets_the_hooks_and_optimizers(train):
    own = ["agents.share_weights=false", "hooks.rnd={}", "optimizer.critic.lr=0.01"]
    last = rows(train(*SPREAD, *own))[-1]
    for agent in ("agents_0", "agents_1", "agents_2"):
        assert float(last[f"{agent}/lr/critic"]) == pytest.approx(0.01)
        assert f"{agent}/rnd/loss_predictor" in last


@pytest.mark.parametrize(
    "key", ["groups.agents.exploration.epsilom", "groups.agnts.exploration.epsilon"]
)
def test_eval_refuses_a_misspelt_exploration(wick, train, key):
    wick("eval", train(*QMIX), "--explore", f"{key}=1", status=2)


def test_a_resumed_run_keeps_the_opponent_of_its_best_return(wick, tmp_path):
    run = [*GAME, "eval.opponent=random", "eval.every_frames=4096"]
    wick("train", *run, "--out", tmp_path / "run")
    changed = ["total_frames=12288", "eval.opponent=perfect"]
    assert "measured with random" in wick("resume", tmp_path / "run", *changed, status=2).stderr
