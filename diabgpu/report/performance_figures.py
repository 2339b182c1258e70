"""Figures of how the candidates did, overall and in subgroups."""

from collections.abc import Iterator

from diabgpu.analysis.describe import Row
from diabgpu.analysis.disclosure import HIDDEN
from diabgpu.report.charts import Axis, Chart, Mark, Point, Series, Strip, Strips, whisker
from diabgpu.report.data_figures import by
from diabgpu.report.wording import (
    METRIC_NAMES,
    NONE,
    Summary,
    count,
    cv_finding,
    estimate,
    finding,
    number,
    p_value,
    percent,
    ranking,
    shortlist,
)

_DIAGONAL = Series("line", [(0, 0), (1, 1)], "guide")


def style(summary: Summary, name: str) -> str:
    """Return the CSS class that gives a candidate one colour throughout the page."""
    fixed = {summary["baseline"]: "baseline", summary["selected"]: "chosen"}
    rivals = [rival for rival in ranking(summary) if rival not in fixed]
    return fixed.get(name) or f"rival{min(rivals.index(name) + 1, 3)}"


def leaders(summary: Summary, names: list[str]) -> Strips:
    """Draw the test AUC of the named candidates."""
    strips, reach = [], []
    for name in names:
        candidate = summary["candidates"][name]
        auc, ends = candidate["test"]["roc_auc"], candidate["test_interval"].get("roc_auc")
        marks = whisker(auc, ends, style(summary, name))
        strips.append(Strip(name, marks, [estimate(auc, ends)], name == summary["selected"]))
        reach += [auc, *(ends or ())]
    return Strips(Axis.over("Test AUC", reach, n_steps=4), strips, ("AUC (95% interval)",))


def differences(summary: Summary, names: list[str]) -> Strips:
    """Draw each paired difference in test AUC, beside the tests on the folds."""
    pairs = [p for p in summary["comparisons"] if {p["candidate"], p["reference"]} <= set(names)]
    strips = []
    for name, own in by(pairs, "candidate").items():
        strips.append(Strip(name))
        for pair in own:
            gap, ends = pair["auc_difference"], pair["auc_interval"]
            tests = [p_value(pair[f"{test}_p_holm"]) for test in ("auc", "corrected", "wilcoxon")]
            cells = [estimate(gap, ends, "+z.4f"), *tests, finding(pair), cv_finding(pair)]
            marks = whisker(gap, ends, style(summary, name))
            strips.append(Strip(f"against {pair['reference']}", marks, cells))
    reach = [0, *(end for pair in pairs for end in pair["auc_interval"] or ())]
    headings = ("Difference", "DeLong p", "Corrected p", "Wilcoxon p", "Test AUC", "In CV")
    return Strips(Axis.over("Difference in test AUC", reach, n_steps=4), strips, headings, 0)


def fold_spreads(summary: Summary, rows: list[Row]) -> Iterator[Strips]:
    """Draw a dot for each fold: of the AUC, and of the metric that chose the winner."""
    names = shortlist(summary)
    rows = [row for row in rows if row["candidate"] in names]
    folds = by(rows, "candidate")
    for metric in dict.fromkeys(("roc_auc", summary["validation"]["metric"])):
        strips = []
        for name in names:
            values = [fold[metric] for fold in folds[name] if fold[metric] is not None]
            dots = [Mark(value, None, f"{style(summary, name)} faint", 0.3) for value in values]
            cells = [number(summary["candidates"][name][key][metric]) for key in ("cv", "cv_sd")]
            strips.append(Strip(name, dots, cells, name == summary["selected"]))
        axis = Axis.over(METRIC_NAMES[metric], (row[metric] for row in rows), n_steps=4)
        yield Strips(axis, strips, ("Mean", "SD"))


def roc(summary: Summary, rows: list[Row]) -> Chart:
    test = summary["candidates"][summary["selected"]]["test"]
    series = [_DIAGONAL, *_lines(summary, rows, "fpr", "sensitivity")]
    series.append(_operating_point(test["fpr"], test["sensitivity"]))
    return Chart("ROC curve", _shares("Non-cases flagged"), _shares("Cases found"), series)


def precision_recall(summary: Summary, rows: list[Row]) -> Chart:
    test, data = summary["candidates"][summary["selected"]]["test"], summary["data"]
    chance = data["test_positives"] / data["test_rows"]
    series = [Series("line", [(0, chance), (1, chance)], "guide")]
    series += _lines(summary, rows, "sensitivity", "precision")
    series.append(_operating_point(test["sensitivity"], test["precision"]))
    axes = _shares("Cases found"), _shares("Flagged who are cases")
    return Chart("Precision and recall", *axes, series)


def calibration(summary: Summary, rows: list[Row], size: tuple[int, int] = (330, 290)) -> Chart:
    own = by(rows, "candidate").get(summary["selected"], [])
    top = max((max(row["high"], row["mean_risk"]) for row in own), default=1)
    series = [_DIAGONAL]
    series += [
        Series("line", [(r["mean_risk"], r["low"]), (r["mean_risk"], r["high"])], "chosen faint")
        for r in own
    ]
    series += _lines(summary, rows, "mean_risk", "case_share")
    series.append(Series("dots", _points(own, "mean_risk", "case_share"), "chosen"))
    axes = _shares("Stated risk", top), _shares("Share who were cases", top)
    return Chart("Calibration", *axes, series, *size)


def trade_off(summary: Summary, rows: list[Row]) -> Chart:
    lines = {"sensitivity": "case", "specificity": "other", "precision": "rival2", "flagged": "ink"}
    series = [
        Series("line", _points(rows, "threshold", metric), colour, METRIC_NAMES[metric])
        for metric, colour in lines.items()
    ]
    series.append(_threshold_line(summary, 0, 1))
    return Chart("Moving the threshold", _shares("Threshold risk"), _shares(""), series, 500)


def decision_curve(summary: Summary, rows: list[Row]) -> Chart:
    best = 1000 * max(row["flag_everyone"] for row in rows) or 1
    y = Axis.over("Net cases found per 1,000", (-best / 10, 1.05 * best), tight=True)
    scaled = [row | {k: 1000 * row[k] for k in ("net_benefit", "flag_everyone")} for row in rows]
    everyone = _points(by(scaled, "candidate")[summary["selected"]], "threshold", "flag_everyone")
    series = [
        *_lines(summary, scaled, "threshold", "net_benefit"),
        Series("line", everyone, "ink thin", "flag everyone"),
        Series("line", [(0, 0), (1, 0)], "guide", "flag no one"),
        _threshold_line(summary, y.low, y.high),
    ]
    return Chart("Decision curve", _shares("Threshold risk"), y, series, 500)


def subgroups(summary: Summary, rows: list[Row]) -> Strips:
    """Draw each subgroup's AUC, the chosen model's above the baseline's."""
    strips = []
    for column, of_column in by(rows, "column").items():
        strips.append(Strip(column))
        for group, models in by(of_column, "group").items():
            marks = []
            for place, row in enumerate(models):
                colour, middle = style(summary, row["candidate"]), (place + 1) / (len(models) + 1)
                marks += whisker(row["roc_auc"], (row["auc_low"], row["auc_high"]), colour, middle)
            first = models[0]
            cells = [
                count(first["rows"]),
                percent(first["case_share"]),
                percent(first["mean_risk"]),
            ]
            for metric in ("roc_auc", "sensitivity", "specificity", "f1"):
                cells.append(_side_by_side([number(row[metric], ".2f") for row in models]))
            if first["rows"] is None:
                cells = ["" if cell == NONE else cell for cell in cells]
            strips.append(Strip(group, marks, cells))
    reach = [row[key] for row in rows for key in ("auc_low", "auc_high")]
    headings = ("Rows", "Cases", "Mean risk", "AUC", "Sensitivity", "Specificity", "F1")
    return Strips(Axis.over("AUC", reach), strips, headings)


def _side_by_side(figures: list[str]) -> str:
    """Join the models' figures, giving just once a mark that they share."""
    return figures[0] if set(figures) in ({NONE}, {HIDDEN}) else " / ".join(figures)


def _shares(title: str, top: float = 1.0) -> Axis:
    return Axis.over(title, (0, top), percent=True)


def _points(rows: list[Row], x: str, y: str) -> list[Point]:
    return [(row[x], row[y]) for row in rows if row[y] is not None]


def _lines(summary: Summary, rows: list[Row], x: str, y: str) -> list[Series]:
    """Return a line for each candidate, the first, which is the chosen one, drawn on top."""
    return [
        Series("line", _points(part, x, y), style(summary, name), name)
        for name, part in reversed(by(rows, "candidate").items())
    ]


def _operating_point(x: float | None, y: float | None) -> Series:
    return Series("dots", [] if x is None or y is None else [(x, y)], "ink")


def _threshold_line(summary: Summary, low: float, high: float) -> Series:
    threshold = summary["threshold"]
    return Series("line", [(threshold, low), (threshold, high)], "ink guide", "threshold in use")
