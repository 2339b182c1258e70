import pytest

import diabgpu
from diabgpu.analysis.concerns import find_concerns
from diabgpu.data.synth import synth_frame
from diabgpu.report.terminal import print_summary

RECIPE = """
validation = { folds = 2, repeats = 1 }

[defaults]
classify = { max_rows = 300, grid.class_weight = "none" }

[candidates]
banded.decide = { raw_threshold = 0.999999, band = "refer" }
plain.decide.threshold = "youden"
"""


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two candidates of one fit, so that there is no pair to compare."""
    folder = tmp_path_factory.mktemp("twins")
    (folder / "recipe.toml").write_text(RECIPE)
    return diabgpu.train(synth_frame(1000), out=folder / "run", recipe=folder / "recipe.toml")


def test_a_sample_a_band_and_an_idle_threshold_are_told_on_page_and_terminal(twins, capsys):
    print_summary(twins.metrics)
    for text in (capsys.readouterr().out, (twins.path / "report.html").read_text("utf-8")):
        assert "fitted on 300 of" in text
        assert "patients are referred for a test" in text
        assert "flags no patient" in text


def test_candidates_that_differ_only_in_threshold_have_a_leaderboard(twins):
    page = (twins.path / "report.html").read_text("utf-8")
    assert not twins.metrics["comparisons"]
    assert "Leaderboard" in page
    assert "no resampling or class weights" in page


@pytest.mark.parametrize(
    ("goal", "share", "words"),
    [
        ("flagged=0.02", 0.2, "aimed to flag 2.0%; it flagged 20.0%"),
        ("flagged=0.02", 0.021, None),
        ("flagged=0.9", 0.9, None),
        ("youden", 0.998, "flags 99.8% of patients"),
    ],
)
def test_a_workload_far_from_the_goal_is_a_concern(run, goal, share, words):
    chosen = run.metrics["candidates"][run.selected]
    chosen = chosen | {
        "goal": goal,
        "test": chosen["test"] | {"flagged": share},
        "test_interval": chosen["test_interval"] | {"flagged": (share - 1e-4, share + 1e-4)},
    }
    concerns = find_concerns(run.metrics | {"candidates": {run.selected: chosen}})
    found = [concern for concern in concerns if "flag" in concern]
    assert [words in concern for concern in found] == [True] * bool(words)
