import csv
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from diabgpu.analysis import describe
from diabgpu.analysis.disclosure import cover
from diabgpu.analysis.groups import Counted
from diabgpu.data.cohort import Account, SetAside
from diabgpu.report.wording import masked

COUNTS = st.sampled_from([0, 0, 1, 3, 9, 10, 11, 40, 300])
BY_OUTCOME = st.lists(st.tuples(COUNTS, COUNTS), min_size=2, max_size=25).map(
    lambda c: np.array(c).T
)


def small(count):
    return 0 < count < 10


@settings(max_examples=200)
@given(BY_OUTCOME)
def test_blank_cells_cannot_be_found_from_the_total(counts):
    blank = cover(counts)
    assert not any(map(small, counts[:, ~blank].ravel()))
    assert blank.all() or not any(map(small, counts[:, blank].sum(axis=1)))


@settings(max_examples=300)
@given(BY_OUTCOME, st.sampled_from(["bmi", "lab", "ward"]))
def test_no_small_count_follows_from_a_columns_tables_together(counts, name):
    levels = 15 + 1.5 * np.arange(counts.shape[1] - 1)
    column = Counted(name, levels.astype(str) if name == "ward" else levels, counts)
    groups, bins = list(describe.characteristics([column])), list(describe.histograms([column]))
    exact_missing = [
        r["rows"] for r in describe.missingness([column]) if isinstance(r["rows"], int)
    ]
    for outcome, total in zip(describe.OUTCOMES, counts.sum(axis=1), strict=True):
        grouped = [group[outcome] for group in groups]
        binned = [row["rows"] for row in bins if row["outcome"] == outcome]
        assert not any(map(small, grouped + binned + exact_missing))
        assert sum(grouped) in (0, total)
        assert not binned or not small(total - sum(binned))
        if not any("no value" in group["group"] for group in groups):
            assert not any(small(a - b) for a in np.cumsum(grouped) for b in np.cumsum(binned))


def test_a_few_rows_set_aside_cannot_be_found_from_the_row_flow():
    flow = describe.row_flow(Account(768, 765, (SetAside("no label", 3, ("line 4",)),)), 575, 190)
    assert [step["rows"] for step in flow] == ["about 770", "<10", 575, 190]


def test_no_saved_description_or_subgroup_has_a_small_count(tables):
    for name in (
        "row_flow",
        "characteristics",
        "missingness",
        "histograms",
        "box_cox",
        "subgroups",
    ):
        counts = [row.get(key) for row in tables[name] for key in ("rows", "cases", "non_cases")]
        counts = [count for count in counts if isinstance(count, int)]
        assert counts, name
        assert not any(map(small, counts)), name


def test_no_small_count_follows_from_subgroup_rates_and_overall_figures(run, tables):
    sides = {
        "sensitivity": ("true_positives", "false_negatives", lambda row: row["cases"]),
        "specificity": (
            "true_negatives",
            "false_positives",
            lambda row: row["rows"] - row["cases"],
        ),
    }
    rows = [row for row in tables["subgroups"] if row["rows"]]
    assert any(row["sensitivity"] == "*" for row in rows)
    for column, name in {(row["column"], row["candidate"]) for row in rows}:
        own = [row for row in rows if (row["column"], row["candidate"]) == (column, name)]
        for rate, (right, wrong, size) in sides.items():
            shown = [row for row in own if isinstance(row[rate], float)]
            cells = np.rint([[size(r) * r[rate], size(r) * (1 - r[rate])] for r in shown])
            overall = run.metrics["candidates"][name]["confusion"]
            if shown:
                rest = [overall[right], overall[wrong]] - cells.sum(axis=0)
                assert not any(map(small, [*cells.ravel(), *rest])), (column, name, rate)
        assert not any(small(row["rows"] - row["cases"]) for row in own)


def test_no_id_rare_category_or_own_value_of_a_patient_is_written(run, cohort):
    files = [run.path / "report.html", *(run.path / "tables").iterdir()]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    assert not re.search(r"P\d{9}|Rarest|987\.6", text)
    written = {float(number) for number in re.findall(r"\d+\.\d{4,}", text)}
    assert not written & {float(f"{value:.9g}") for value in cohort["ferritin"]}


def test_an_extreme_value_sets_no_edge():
    counts = np.array([[50] * 20 + [1, 0], [20] * 20 + [0, 0]])
    edges = [
        [(row["low"], row["high"]) for row in describe.histograms([Counted("lab", levels, counts)])]
        for levels in (np.append(np.arange(20.0), extreme) for extreme in (25, 574))
    ]
    assert edges[0] == edges[1]


def test_no_cell_of_a_saved_table_is_a_formula(run):
    cells = []
    for file in (run.path / "tables").glob("*.csv"):
        with file.open(encoding="utf-8-sig", newline="") as lines:
            cells += [cell for line in csv.reader(lines) for cell in line]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-[^\d]", cell)]


def test_the_page_gives_no_small_count_or_place_from_the_readers_remarks(run, page):
    assert any("'bmi' 7" in remark for remark in run.metrics["data"]["decisions"])
    assert not re.search(r"bmi\S* 7\b|\b(line|row) \d", page)
    assert masked("3 rows of 1,235 rows") == "<10 rows of 1,235 rows"
