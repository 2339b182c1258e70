import numpy as np
import pytest

from diabgpu.errors import InputError
from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.tally import tally
from diabgpu.metrics.threshold import Goal, choose_threshold, parse_goal

SIGMOID = Sigmoid(0.7, -1.0)

# For each goal: what a set of flags is worth, or -1 where it misses the goal.
WORTH = {
    "youden": lambda flag, case: flag[case].mean() - flag[~case].mean(),
    "sensitivity=0.9": lambda flag, case: 1 - flag.mean() if flag[case].mean() >= 0.9 else -1,
    "specificity=0.8": lambda flag, case: flag.mean() if flag[~case].mean() <= 0.2 else -1,
    "ppv=0.6": lambda flag, case: flag.mean() if case[flag].mean() >= 0.6 else -1,
    "flagged=0.1": lambda flag, case: flag.mean() if flag.mean() <= 0.1 else -1,
}


@pytest.mark.parametrize("goal", WORTH)
def test_the_threshold_is_the_best_of_an_exhaustive_search(scored, goal):
    raw, labels = scored
    best = max((raw >= cut for cut in np.unique(raw)), key=lambda f: WORTH[goal](f, labels == 1))
    chosen = choose_threshold(tally(raw, labels), SIGMOID, parse_goal(goal))
    assert chosen.concern is None
    for rounding in (-1e-4, 1e-4):
        np.testing.assert_array_equal(SIGMOID(raw + rounding) >= chosen.risk, best)


def test_a_goal_out_of_reach_raises_a_concern():
    counted = tally(np.repeat([0.0, 1.0], 4), np.array([0, 0, 0, 1, 0, 1, 1, 1]))
    assert "out of reach" in choose_threshold(counted, SIGMOID, parse_goal("ppv=0.99")).concern


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("0.2", Goal("risk", 0.2)),
        (" Youden", Goal("youden")),
        ("Sensitivity = 90%", Goal("sensitivity", 0.9)),
    ],
)
def test_goals_are_read_as_typed(text, goal):
    assert parse_goal(text) == goal == parse_goal(str(goal))


@pytest.mark.parametrize("text", ["", "0", "1", "20", "nan", "recall=0.9", "ppv=", "ppv=90", "ppv"])
def test_a_bad_goal_is_refused_with_the_choices(text):
    with pytest.raises(InputError, match="youden"):
        parse_goal(text)
