"""Other people's files, in replay.from."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file, save_file

from sample_runs import POLICY, REPLAY, only, short_run
from task_runs import HERE, notes, printed_return

TASKS_PYTHON = HERE.parents[1] / "tools/tasks-python.sh"
ARRAYS = {
    "observation": np.arange(16, dtype=np.float32).reshape(4, 4) / 4 - 1,
    "action": np.array([0, 1, 1, 0]),
    "reward": np.array([1, 0.5, -2, 3], np.float32),
    "terminated": np.array([False, True, False, True]),
}
HEADER = "observation_0,observation_1,observation_2,observation_3,action,reward,terminated"
ROWS = [
    "-1,-0.75,-0.5,-0.25,0,1,0",
    "0,0.25,0.5,0.75,1,0.5,1",
    "1,1.25,1.5,1.75,1,-2,0",
    "2,2.25,2.5,2.75,0,3,1",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def offline(source, loss="discrete_cql", env="CartPole-v1"):
    named = [f"env.name={env}"] if env else []
    return [
        HERE / "task.yaml",
        *named,
        f"loss.name={loss}",
        f"replay.from={source}",
        "total_frames=2",
    ]


def stored(folder):
    part = load_file(only(folder, REPLAY))
    return {k.removeprefix("steps."): v for k, v in part.items() if k.startswith("steps.")}


@pytest.fixture
def load(wick, tmp_path):
    """Asserts that the file gives the steps of ARRAYS, and returns the run's output."""

    def run(source):
        output = wick("train", *offline(source), "--out", tmp_path / "run").stdout
        steps = stored(tmp_path / "run")
        np.testing.assert_array_equal(steps["observation"], ARRAYS["observation"], strict=True)
        np.testing.assert_array_equal(steps["action"], ARRAYS["action"], strict=True)
        assert steps["next.reward"].ravel().tolist() == [1, 0.5, -2, 3]
        assert steps["next.terminated"].ravel().tolist() == [False, True, False, True]
        assert steps["next.observation"][[0, 2], 0].tolist() == [0, 2]
        return output

    return run


@pytest.fixture
def refusal(wick, tmp_path):
    def run(source, **options):
        result = wick("train", *offline(source, **options), "--out", tmp_path / "run", status=2)
        assert not (tmp_path / "run").exists()
        return result.stderr

    return run


def other_types(arrays):
    kinds = {"observation": ">f8", "action": "u2", "reward": "f2", "terminated": "i1"}
    return {name: array.astype(kinds[name]) for name, array in arrays.items()}


@pytest.mark.parametrize(
    "change",
    [
        dict,
        other_types,
        lambda arrays: {name: array.reshape(4, -1) for name, array in arrays.items()},
        lambda arrays: {name: np.asfortranarray(array, float) for name, array in arrays.items()},
        lambda arrays: dict(
            zip(["Obs", "actions", "rewards", "terminals"], arrays.values(), strict=True)
        ),
    ],
)
def test_npz_as_people_save_it(load, tmp_path, change):
    np.savez_compressed(tmp_path / "steps.npz", **change(ARRAYS))
    load(tmp_path / "steps.npz")


def test_plain_safetensors(load, tmp_path):
    save_file(ARRAYS | {"action": ARRAYS["action"].astype("u4")}, tmp_path / "steps.safetensors")
    load(tmp_path / "steps.safetensors")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(load, refusal, tmp_path):
    traps = np.array([Trap(tmp_path / "sprung")] * 4)
    np.savez(tmp_path / "needed.npz", **ARRAYS | {"reward": traps})
    assert '"reward" holds Python objects' in refusal(tmp_path / "needed.npz")
    np.savez(tmp_path / "spare.npz", **ARRAYS, infos=traps)
    assert any("[infos]" in note for note in notes(load(tmp_path / "spare.npz")))
    assert not (tmp_path / "sprung").exists()


def reordered(text):
    return "\n".join(",".join(reversed(line.split(","))) for line in text.splitlines())


SPREADSHEETS = {
    "clean": CLEAN.encode(),
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode(),
    "a title": ("Café run, action log\n,,\n" + CLEAN.replace("\n1,", "\n,,,\n\n1,")).encode(
        "cp1252"
    ),
    "capitals": CLEAN.title()
    .replace("_", " ")
    .replace(",1\n", ",TRUE\n")
    .replace(",", ", ")
    .encode(),
    "brackets, reversed": reordered(
        CLEAN.replace("_", "[", 4).replace(",o", "],o").replace(",a", "],a")
    ).encode(),
    "named columns": CLEAN.replace("_0", "_x")
    .replace("_1", "_v")
    .replace("_2", "_a")
    .replace("_3", "_b")
    .encode(),
    "pandas' index, and remarks": "\n".join(
        [f",{HEADER},remark", *(f'{i},{row},"a, b"' for i, row in enumerate(ROWS))]
    ).encode(),
    "numbered names": CLEAN.replace("_0", "_joint2")
    .replace("_1", "_joint1")
    .replace("_3", "_grip")
    .encode(),
    "a column beside the action": "\n".join(
        [f"{HEADER},action_prob", *(f"{r},0.5" for r in ROWS)]
    ).encode(),
    "dates for episodes": "\n".join(
        [f"{HEADER},episode", *(f"{r},{20270101 + i // 2}" for i, r in enumerate(ROWS))]
    ).encode(),
    "NumPy's header": f"# {CLEAN}".encode(),
}


@pytest.mark.parametrize("style", SPREADSHEETS)
def test_csv_as_spreadsheets_save_it(load, tmp_path, style):
    (tmp_path / "steps.CSV").write_bytes(SPREADSHEETS[style])
    load(tmp_path / "steps.CSV")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("1.25", ""), '"observation_1" on line 4, found nothing'),
        (CLEAN.replace("1.25", "#N/A"), '"observation_1" on line 4, found "#N/A"'),
        ("Title\n\n" + CLEAN.replace("1.25", "nan"), '"observation" in the row on line 6 has NaN'),
        (CLEAN.replace("1.25", '"1,250"'), "both points and commas"),
        (CLEAN.replace("1.25", "1,25"), "line 4 has more cells"),
        (CLEAN.replace("_2", "_4"), "skip the number 2"),
        (CLEAN.replace("reward", "action"), "two columns"),
        (CLEAN.replace("terminated", "done"), '"done" does not say'),
        (CLEAN.replace("reward", "pay"), 'needs "reward"'),
        ("\n".join(ROWS), "no header"),
        (HEADER, "no steps"),
    ],
)
def test_a_wrong_csv_is_told_where(refusal, tmp_path, text, words):
    (tmp_path / "steps.csv").write_text(text)
    assert words in refusal(tmp_path / "steps.csv")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"observation": np.zeros((5, 4))}, '"observation" has 5 rows, and "action" has 4'),
        ({"observation": np.zeros((4, 3))}, 'each row of "observation" has the shape [3]'),
        ({"reward": np.array([0, 0, np.nan, 0])}, '"reward" in row 2 has NaN'),
        ({"action": np.array([0, 1, 0, 2])}, '"action" in row 3 has 2'),
        ({"action": np.array(list("abab"))}, '"action" holds no rows of numbers'),
    ],
)
def test_a_wrong_array_is_told_where(refusal, tmp_path, change, words):
    np.savez(tmp_path / "steps.npz", **ARRAYS | change)
    assert words in refusal(tmp_path / "steps.npz")


@pytest.mark.parametrize(
    ("name", "words"), [("steps.npz", "cannot be read as npz"), ("steps.pkl", "does not read .pkl")]
)
def test_another_kind_of_file_is_refused(refusal, tmp_path, name, words):
    (tmp_path / name).write_text("Not that.")
    assert words in refusal(tmp_path / name)


def test_a_replay_file_loads_under_any_name(wick, trained, tmp_path):
    shutil.copy(only(trained(*short_run("sac")), REPLAY), tmp_path / "buffer.pt")
    wick("check", *offline(tmp_path / "buffer.pt", "cql", "Pendulum-v1"))


def test_episodes_with_large_numbers_stay_apart(wick, tmp_path):
    episode = np.array([0, 0, 1, 1]) + 1.7e9
    np.savez(tmp_path / "steps.npz", **ARRAYS | {"terminated": np.zeros(4), "episode": episode})
    wick("train", *offline(tmp_path / "steps.npz"), "--out", tmp_path / "run")
    assert stored(tmp_path / "run")["observation"][:, 0].tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["observations/Pos", "observations/vel"], {"observation.Pos", "observation.vel"}),
        (["sensors", "next_sensors"], {"sensors"}),
    ],
)
def test_named_observations_need_no_simulator(wick, tmp_path, names, keys):
    arrays = dict.fromkeys(names, ARRAYS["observation"])
    np.savez(tmp_path / "steps.npz", action=ARRAYS["action"], **arrays)
    wick("train", *offline(tmp_path / "steps.npz", "bc", None), "--out", tmp_path / "run")
    assert set(stored(tmp_path / "run")) == keys | {"action", "is_init", "next.done"}


def test_next_columns_are_matched_by_name(wick, tmp_path):
    rows = ["obs_x,obs_y,action,reward,next_obs_y,next_obs_x", "0,10,0,0,11,1", "1,11,1,0,12,2"]
    (tmp_path / "steps.csv").write_text("\n".join(rows))
    wick("train", *offline(tmp_path / "steps.csv", env=None), "--out", tmp_path / "run")
    assert stored(tmp_path / "run")["next.observation"].tolist() == [[1, 11], [2, 12]]


def test_a_probability_is_no_part_of_the_action(wick, tmp_path):
    rows = ["obs_0,action_0,action_1,action_prob", "0,0.25,0.5,0.125", "1,-0.5,-0.25,0.75"]
    (tmp_path / "steps.csv").write_text("\n".join(rows))
    wick("train", *offline(tmp_path / "steps.csv", "bc", None), "--out", tmp_path / "run")
    assert stored(tmp_path / "run")["action"].shape == (2, 2)


def test_further_arrays_are_passed_over(wick, tmp_path):
    further = {"ends": ARRAYS["terminated"], "next_reward": ARRAYS["reward"]}
    np.savez(tmp_path / "steps.npz", **ARRAYS | further)
    wick("train", *offline(tmp_path / "steps.npz", env=None), "--out", tmp_path / "run")
    assert stored(tmp_path / "run")["next.reward"].ravel().tolist() == [1, 0.5, -2, 3]


def test_no_next_mask_comes_from_another_episode(wick, tmp_path):
    arrays = ARRAYS | {
        "next_observation": ARRAYS["observation"] + 1,
        "action_mask": np.eye(2, dtype=bool)[ARRAYS["action"]],
        "truncated": ARRAYS["terminated"],
        "terminated": np.zeros(4),
    }
    np.savez(tmp_path / "steps.npz", **arrays)
    wick("train", *offline(tmp_path / "steps.npz", env=None), "--out", tmp_path / "run")
    assert stored(tmp_path / "run")["next.action_mask"].tolist() == [[0, 1], [1, 1], [1, 0], [1, 1]]


def test_images_can_be_cloned(wick, tmp_path):
    images = np.arange(4 * 25, dtype=np.uint8).reshape(4, 1, 5, 5)
    np.savez(tmp_path / "steps.npz", observation=images, action=ARRAYS["action"])
    wick("train", *offline(tmp_path / "steps.npz", "bc", None), "--out", tmp_path / "run")
    assert stored(tmp_path / "run")["action"].tolist() == [0, 1, 1, 0]


def test_the_capacity_grows_to_fit_unless_it_is_given(wick, tmp_path):
    save_file(
        {"observation": np.zeros((100_001, 4)), "action": np.zeros(100_001)}, tmp_path / "big"
    )
    run = offline(tmp_path / "big", "bc")
    assert yaml.safe_load(wick("check", *run).stdout)["replay"]["capacity"] == 100_001
    assert "Raise it" in wick("check", *run, "replay.capacity=1000", status=2).stderr


@pytest.mark.parametrize("recipe", ["Catch-v0", "Recall-v0"])
def test_a_rollout_loads_as_it_was_written(wick, train, tmp_path, recipe):
    source = train(HERE / "task.yaml", f"env.name={recipe}", "loss.name=a2c")
    wick("rollout", source, "--episodes", 3, "--out", tmp_path / "steps.npz")
    run = offline(tmp_path / "steps.npz", env=recipe)
    assert not notes(wick("train", *run, "--out", tmp_path / "run").stdout)
    written = np.load(tmp_path / "steps.npz")
    assert stored(tmp_path / "run")["next.reward"].ravel().tolist() == written["reward"].tolist()


def test_data_need_no_simulator(wick, refusal, sources, tmp_path):
    data = sources / "swings.npz"
    assert "needs an environment" in refusal(data, loss="gail", env=None)
    alone, beside = tmp_path / "alone", tmp_path / "beside"
    wick("train", *offline(data, "iql", env=None), "env.action={low: -2, high: 2}", "--out", alone)
    wick("train", *offline(data, "iql", "Pendulum-v1"), "trainer.offline=true", "--out", beside)
    assert "env.name=" in wick("eval", alone, status=2).stderr
    scores = [
        wick("eval", x, "env.name=Pendulum-v1", "--episodes", 2).stdout for x in (alone, beside)
    ]
    assert printed_return(scores[0]) == printed_return(scores[1])
    wick("export", alone, "--out", tmp_path / "policy.h")


WRITE_WITH_MINARI = """
import sys, gymnasium as gym, minari, numpy as np
from minari.data_collector import EpisodeBuffer
env, actions = gym.make("Pendulum-v1"), np.arange(5, dtype=np.float32)[:, None] / 4
seen = np.array([[env.reset(seed=i)[0], *(env.step(a)[0] for a in actions)] for i in range(3)])
ends = {"terminations": [False] * 5, "truncations": [False] * 4 + [True]}
episodes = [EpisodeBuffer(observations=x, actions=actions, rewards=[-1] * 5, **ends) for x in seen]
minari.create_dataset_from_buffers("pendulum/few-v0", episodes, env=env)
np.save(sys.argv[1], seen)
"""


def test_a_data_set_that_minari_wrote(wick, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setenv("WICK_GYM_PYTHON", str(TASKS_PYTHON))
    subprocess.run([TASKS_PYTHON, "-c", WRITE_WITH_MINARI, tmp_path / "seen.npy"], check=True)
    run = offline(tmp_path / "pendulum/few-v0", "cql", env=None)
    wick("train", *run, "--out", tmp_path / "run")
    assert load_file(tmp_path / "run" / POLICY)["low"].tolist() == [-2]
    steps, seen = stored(tmp_path / "run"), np.load(tmp_path / "seen.npy")
    np.testing.assert_array_equal(steps["observation"], seen[:, :-1].reshape(15, 3))
    np.testing.assert_array_equal(steps["next.observation"], seen[:, 1:].reshape(15, 3))
    assert steps["action"].ravel().tolist() == [0, 0.25, 0.5, 0.75, 1] * 3
    assert steps["next.truncated"].ravel().tolist() == [False, False, False, False, True] * 3


WRITE_BLACKJACK = """
import gymnasium as gym, minari, numpy as np
from minari.data_collector import EpisodeBuffer
seen = np.array([12, 15]), np.array([3, 3]), np.array([0, 0])
ends = {"terminations": [True], "truncations": [False]}
episodes = [EpisodeBuffer(observations=seen, actions=np.array([1]), rewards=[1], **ends)] * 20
minari.create_dataset_from_buffers("cards/few-v0", episodes, env=gym.make("Blackjack-v1"))
"""


def test_minari_states_which_observations_are_choices(wick, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setenv("WICK_GYM_PYTHON", str(TASKS_PYTHON))
    subprocess.run([TASKS_PYTHON, "-c", WRITE_BLACKJACK], check=True)
    run = offline(tmp_path / "cards/few-v0", "bc", env=None)
    assert "loss_bc" in wick("train", *run, "--out", tmp_path / "run").stdout
    played = wick("eval", tmp_path / "run", "env.name=gym:Blackjack-v1", "--episodes", 2)
    assert -1 <= printed_return(played.stdout) <= 1
