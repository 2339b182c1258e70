import json
import re
import shlex
import shutil

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import diabgpu
from diabgpu.cli import app
from diabgpu.data.synth import synth_frame
from diabgpu.errors import InputError
from diabgpu.report.terminal import print_summary
from diabgpu.workflows.report import report


@pytest.fixture
def copy(run, tmp_path):
    """The run folder with no page, and no model that could be scored."""
    return shutil.copytree(
        run.path, tmp_path / "run", ignore=shutil.ignore_patterns("model", "*.html")
    )


def test_the_page_is_drawn_again_from_the_run_folder_alone(copy, page):
    assert CliRunner().invoke(app, ["report", str(copy)]).exit_code == 0
    assert (copy / "report.html").read_text(encoding="utf-8") == page


def test_every_link_leads_to_a_section_or_a_saved_table(run, page):
    links = set(re.findall(r'(?:href|src)="([^"]*)"', page)) - {"data:,"}
    for link in links:
        assert f'id="{link[1:]}"' in page if link[0] == "#" else (run.path / link).is_file()
    assert {"#analyses", "tables/decision_curve.csv", "tables/beeswarm.csv"} <= links


def test_the_card_joins_the_run_and_the_authors_and_claims_nothing(copy, page, tmp_path):
    assert "None &lt;at all&gt;." in page
    assert "not a claim of compliance" in page
    (card := tmp_path / "card.toml").write_text('title = "Ours"\nprotocol = "On file"')
    redrawn = report(copy, card).read_text(encoding="utf-8")
    assert "On file" in redrawn
    assert redrawn.count("<b>Missing</b>") == page.count("<b>Missing</b>") - 1


@pytest.mark.parametrize(
    ("text", "words"), [('fundng = "x"', "fundng"), ("funding = 3", "in quotes"), ("=", "TOML")]
)
def test_a_bad_card_is_named(copy, tmp_path, text, words):
    (card := tmp_path / "card.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        report(copy, card)


@pytest.mark.parametrize("file", ["metrics.json", "tables/tables.json"])
@pytest.mark.parametrize(
    ("text", "words"), [("{", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 9}', "later")]
)
def test_a_damaged_run_is_refused_and_keeps_its_page(copy, file, text, words):
    (copy / "report.html").write_text("earlier")
    (copy / file).write_text(text)
    with pytest.raises(InputError, match=words):
        report(copy)
    assert (copy / "report.html").read_text() == "earlier"


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="No run at"):
        report(tmp_path)


def test_a_run_made_with_no_report_still_gets_its_overall_figures(copy):
    shutil.rmtree(copy / "tables")
    page = report(copy).read_text(encoding="utf-8")
    assert all(words in page for words in ("Of 1,000 patients", "Leaderboard", "--no-report"))


def test_an_external_validation_has_a_report(run, cohort, tmp_path):
    other = diabgpu.evaluate(run.path, cohort.head(1500), out=tmp_path / "other")
    page = (other.path / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Nothing was refitted", "Decision curve", "Subgroups"))
    assert "Spread over folds" not in page


def test_the_printed_command_repeats_the_run_without_the_labs(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    renamed = {"HbA1c_level": "HbA1c $(touch x) 'in %'", "diabetes": "my label"}
    synth_frame(1000).rename(renamed).write_csv("my cohort.csv")
    first = diabgpu.train(
        "my cohort.csv", target="my label", recipe=recipe, only="baseline", seed=4
    )
    words = shlex.split(first.metrics["command_without_labs"])
    assert CliRunner().invoke(app, [*words[1:], "--out", "again", "--no-report"]).exit_code == 0
    again = json.loads((tmp_path / "again" / "metrics.json").read_text())
    assert len(again["data"]["features"]) == len(first.metrics["data"]["features"]) - 2
    assert (again["command_without_labs"], again["model"]["seed"]) == (None, 4)


@pytest.mark.parametrize("threshold", ["0.999", "sensitivity=0.9"])
def test_a_tiny_useless_table_still_has_a_report(recipe, tmp_path, threshold, capsys):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "noise": rng.normal(size=60),
            "mostly_empty": np.where(np.arange(60) < 7, rng.normal(size=60), np.nan),
            "ward": rng.choice(["a", "b"], 60),
            "diabetes": np.arange(60) % 5 == 0,
        }
    )
    tiny = diabgpu.train(frame, out=tmp_path / "run", recipe=recipe, threshold=threshold)
    page = (tiny.path / "report.html").read_text(encoding="utf-8")
    print_summary(tiny.metrics)
    assert "hold only 3 cases" in page
    assert "hold only 3 cases" in capsys.readouterr().out
    assert not re.search(r"\b(nan|inf|None)\b", page)


def test_the_closing_table_shows_names_as_text(run, capsys):
    name = "[bold]x[/] :smile:"
    alone = {"selected": name, "baseline": name, "comparisons": []}
    print_summary(
        run.metrics | alone | {"candidates": {name: run.metrics["candidates"]["baseline"]}}
    )
    printed = capsys.readouterr().out
    assert f"Chosen by cross-validation: {name}" in printed
    assert f"{run.metrics['candidates']['baseline']['test']['roc_auc']:.3f}" in printed
    assert "does not diagnose" in printed
