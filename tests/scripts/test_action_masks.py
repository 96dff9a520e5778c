"""Each way to give a mask is obeyed. The task itself refuses an illegal action."""

import math

import pytest

from sample_runs import rows
from task_runs import built_in, task

MIXED = "Dict(gear=Discrete(3, start=1), pedal=Box(-1, 1, (1,)))"
# The task, the loss, the action space, the mask for a number k, and what is then legal.
CASES = {
    "method": ("Asked", "clip_ppo", "Discrete(12)", "np.arange(12) == k", "action == k"),
    "method_of_a_wrapper": ("Wrapped", "dqn", "Discrete(3)", "list(only(k, 3))", "action == k"),
    "method_with_a_start": (
        "Asked",
        "discrete_sac",
        "Discrete(3, start=-1)",
        "1 - only(k, 3)",
        "action != k - 1",
    ),
    "start": ("Guarded", "quantile_dqn", "Discrete(3, start=5)", "only(k, 3)", "action == k + 5"),
    "method_for_several_choices": (
        "Asked",
        "a2c",
        "MultiDiscrete([3, 4])",
        "[*only(k, 3), *only(k + 1, 4)]",
        "list(action) == [k, k + 1]",
    ),
    "bits": (
        "Guarded",
        "clip_ppo",
        "MultiBinary(3)",
        "np.int8([k, 1, 0])",
        "list(action[1:]) == [1, 0] and k in (2, action[0])",
    ),
    "bits_in_rows": (
        "Guarded",
        "clip_ppo",
        "MultiBinary([2, 2])",
        "np.int8([[1, 0], [k % 2, 1]])",
        "action.tolist() == [[1, 0], [k % 2, 1]]",
    ),
    "mixed": ("Guarded", "clip_ppo", MIXED, "{'gear': only(k, 3)}", "action['gear'] == k + 1"),
    "mixed_flat": ("Asked", "klpen_ppo", MIXED, "only(k, 3)", "action['gear'] == k + 1"),
    "mixed_tuple": (
        "Guarded",
        "a2c",
        "Tuple([Box(0, 1, (2,)), MultiBinary(1), Discrete(2), Discrete(3)])",
        "(None, np.int8([k % 2]), None, only(k, 3))",
        "action[1][0] == k % 2 and action[3] == k",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_legal_actions_are_taken(train, case):
    name, loss, action, mask, legal = CASES[case]
    train(*task(name, loss, action=action, mask=mask, legal=legal), "eval.episodes=2")


def test_one_bool_for_each_bit_is_refused_as_ambiguous(wick):
    arguments = task("Guarded", action="MultiBinary(2)", mask="np.ones(2, bool)", legal="True")
    assert "could mean two things" in wick("check", *arguments, status=1).stderr


def test_the_entropy_target_follows_the_mask(train):
    """Six steps in seven of Recall have one legal action, and so no entropy. Towards a target that
    ignores this, each of Adam's 1,000 steps would add 0.01 to log alpha."""
    pace = ["total_frames=1048", "optimizer.lr=0.01", "loss.alpha_init=1"]
    folder = train(*built_in("Recall-v0", "discrete_sac"), *pace)
    assert math.log(float(rows(folder)[-1]["alpha"])) < 2
