"""Approval, rollback, pruning, the config and the commands."""

import json
import re
import tomllib
from pathlib import Path

import polars as pl
import pytest

import diabgpu
from diabgpu import InputError
from diabgpu.nightly.config import read_config
from diabgpu.workflows import registry
from tests.nightly.site import command, verdicts


def test_the_commands(established, patients, tmp_path):
    site = established
    patients[:10_600].write_csv(site.extract)
    night = command("retrain", site.config)
    assert night.returncode == 0 and "v0003 passed every gate" in night.stdout
    listed = json.loads(command("registry", "rollback", site.registry, "--json").stdout)
    assert (listed["champion"], listed["pinned"]) == ("v0002", True)
    assert [v["status"] for v in listed["versions"]] == [
        "former champion",
        "champion",
        "rolled back",
    ]
    assert "Champion: v0002 (pinned)" in command("registry", "list", site.registry).stdout
    command("predict", site.registry, site.extract, "--out", tmp_path / "scores.csv")
    assert set(pl.read_csv(tmp_path / "scores.csv")["model"]) == {"v0002"}
    patients[:5000].write_csv(site.extract)
    bad = command("retrain", site.config)
    assert bad.returncode == 2 and "5,000 usable rows" in bad.stderr
    assert "Traceback" not in bad.stderr


def test_manual_approval(site, patients):
    site.configure(approval="manual")
    assert site.night(patients[:10_000]).outcome == "waiting"
    with pytest.raises(InputError, match=r"no champion yet.*approve v0001"):
        diabgpu.load(site.registry)
    assert registry.promote(site.registry).champion == "v0001"
    site.night(patients[:10_300])
    site.night(patients[:10_600])
    assert site.night().champion == "v0001"
    assert registry.promote(site.registry).champion == "v0003"
    with pytest.raises(InputError, match="superseded"):
        registry.promote(site.registry, "v0002")
    with pytest.raises(InputError, match="No version is waiting"):
        registry.promote(site.registry)


def test_a_loser_needs_force(established):
    established.configure(threshold=0.9)
    night = established.night()
    assert (night.outcome, verdicts(night)["sensitivity"]) == ("kept", "fail")
    with pytest.raises(InputError, match="--force"):
        registry.promote(established.registry, "v0003")
    assert registry.promote(established.registry, "v0003", force=True).champion == "v0003"


def test_a_pin_holds_until_unpin(established, patients):
    site = established
    registry.rollback(site.registry)
    assert site.night(patients[:10_600]).outcome == "waiting"
    assert site.night().champion == "v0001"
    with pytest.raises(InputError, match="pinned"):
        registry.promote(site.registry, "v0003", force=True)
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback(site.registry)
    registry.unpin(site.registry)
    assert (site.night().outcome, site.state.champion) == ("promoted", "v0003")


def test_a_model_that_was_rolled_back_does_not_return(established):
    registry.rollback(established.registry)
    registry.unpin(established.registry)
    assert established.night().outcome == "unchanged"
    established.configure(gates={"auc_loss": 0.02})
    assert established.night().reasons == ("The challenger is identical to v0002 (rolled back).",)
    assert established.state.champion == "v0001"


def test_an_identical_challenger_makes_no_version(established):
    established.configure(gates={"auc_loss": 0.02})
    assert established.night().outcome == "kept"
    assert [f.name for f in sorted((established.registry / "versions").iterdir())] == [
        "v0001",
        "v0002",
    ]


def test_an_ordinary_night_fits_one_candidate_at_the_champions_setting(site, patients):
    site.configure(only=[])
    site.night(patients[:6000])
    site.night(patients[:6300])
    first, second = (site.registry / "versions" / name for name in ("v0001", "v0002"))
    tried = [
        json.loads((run / "metrics.json").read_text())["candidates"] for run in (first, second)
    ]
    old, new = diabgpu.load(first).model, diabgpu.load(second).model
    assert (len(tried[0]), list(tried[1])) == (2, [old.name])
    assert new.provenance.setting == old.provenance.setting


def test_prune_keeps_what_is_needed(established, patients):
    site = established
    for n_rows in range(10_500, 11_700, 200):
        site.night(patients[:n_rows])
    assert len(site.state.versions) == 8
    (site.registry / "versions/notes").mkdir()
    previous = site.state.former[-1]
    registry.prune(site.registry, keep=0)
    kept = {version.name for version in site.state.versions}
    assert len(kept) <= 4
    assert {f.name for f in (site.registry / "versions").iterdir()} == {*kept, "notes"}
    assert registry.rollback(site.registry).champion == previous
    assert site.night(patients[:12_000]).challenger.version == "v0009"


def test_rollback_to_a_damaged_version_changes_nothing(established):
    (established.registry / "versions/v0001/model/arrays.npz").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        registry.rollback(established.registry)
    assert established.state.champion == "v0002"


@pytest.mark.parametrize("file", ["registry.json", "holdout.json", "decisions/000002.json"])
def test_a_newer_or_damaged_file_is_refused(established, patients, file):
    path = established.registry / file
    path.write_text(path.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        established.night(patients[:10_600])
    path.write_text("{")
    with pytest.raises(InputError, match="damaged"):
        established.night()


def test_another_folder_is_not_taken_over(site, patients):
    site.registry.mkdir()
    (site.registry / "history.html").write_text("mine")
    with pytest.raises(InputError, match=r"holds 'history\.html'"):
        site.night(patients[:3000])
    assert [file.name for file in site.registry.iterdir()] == ["history.html"]


def test_the_page_and_records_hold_no_ids_and_no_markup(site, patients):
    table = patients.rename({"bmi": "<script>bmi"})
    site.configure(report=True)
    site.night(table[:4000])
    site.night(table[:4400])
    page = (site.registry / "history.html").read_text()
    assert "&lt;script&gt;bmi" in page and "<script>" not in page
    assert all((site.registry / link).exists() for link in re.findall(r'<a href="(.*?)"', page))
    assert "versions/v0002/report.html" in page
    for file in site.registry.rglob("*.*"):
        assert not (file.is_file() and re.search(rb"P0000\d{5}", file.read_bytes())), file


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"treshold": 0.2}, "'treshold': unknown key"),
        ({"gates": {"auc_loss": -0.01}}, "gates.auc_loss"),
        ({"split": "fold"}, "remove 'split'"),
        ({"out": "run"}, "remove 'out'"),
    ],
)
def test_a_wrong_config_touches_nothing(site, keys, message):
    site.configure(**keys)
    with pytest.raises(InputError, match=message):
        site.night()
    assert not site.registry.exists()


def test_the_example_config_shows_the_true_defaults(tmp_path):
    example = Path(__file__).parents[2] / "jobs/nightly.toml"
    spelled_out = re.sub(r"(?m)^# (\w+ = )", r"\1", example.read_text())
    (tmp_path / "all.toml").write_text(spelled_out)
    config = read_config(tmp_path / "all.toml")
    assert config == read_config(example)
    assert set(tomllib.loads(spelled_out)["gates"]) == set(vars(config.gates))
