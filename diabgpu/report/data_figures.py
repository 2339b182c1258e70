"""Figures that describe the cohort."""

from collections.abc import Iterable, Iterator
from typing import Any

from diabgpu.analysis.describe import Row
from diabgpu.report.charts import Axis, Chart, Mark, Series, Strip, Strips, steps
from diabgpu.report.wording import count, percent

_PANEL = {"width": 250, "height": 150}
_OUTCOMES = {"non_cases": "other", "cases": "case"}


def by(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    """Gather rows by one of their values, in order of first appearance."""
    gathered: dict[Any, list[Row]] = {}
    for row in rows:
        gathered.setdefault(row[key], []).append(row)
    return gathered


def characteristics(rows: list[Row]) -> Strips:
    """Tabulate every group by outcome, with a bar for its share of cases."""
    strips = []
    for column, groups in by(rows, "column").items():
        totals = {outcome: sum(group[outcome] for group in groups) or 1 for outcome in _OUTCOMES}
        strips.append(Strip(column))
        for group in groups:
            cells = [f"{count(group[o])} ({percent(group[o] / totals[o])})" for o in _OUTCOMES]
            bar = Mark(0, group["case_share"], "case")
            strips.append(Strip(group["group"], [bar], [percent(group["case_share"]), *cells]))
    axis = Axis.over("Share who are cases", [0, *(r["case_share"] for r in rows)], percent=True)
    return Strips(axis, strips, ("Share", "Non-cases", "Cases"))


def missingness(rows: list[Row]) -> Strips:
    strips = [
        Strip(
            row["column"],
            [Mark(0, row["share"] or 0, "baseline")],
            [count(row["rows"]), percent(row["share"])],
        )
        for row in rows
    ]
    axis = Axis.over("Rows with no value", [0, *(row["share"] for row in rows)], percent=True)
    return Strips(axis, strips, ("Rows", "Share"))


def histograms(rows: list[Row]) -> Iterator[Chart]:
    """Overlay each column's distribution in non-cases and in cases."""
    for column, bins in by(rows, "column").items():
        series = [
            Series("area", steps((b["low"], b["high"], b["rows"]) for b in part), _OUTCOMES[kind])
            for kind, part in by(bins, "outcome").items()
        ]
        yield _density_chart(column, "", series)


def enrichments(bins: list[Row], curves: list[Row], settings: list[Row]) -> Iterator[Chart]:
    """Draw each enriched column before Box-Cox, then after it under its mixture and KDE."""
    fitted, chosen = by(curves, "column"), {row["column"]: row for row in settings}
    for column, part in by(bins, "column").items():
        before = steps((b["low"], b["high"], b["rows"]) for b in part)
        after = steps((b["low_after"], b["high_after"], b["rows"]) for b in part)
        yield _density_chart(column, "as recorded", [Series("area", before, "other")])
        lines = [
            Series("line", [(row["point"], row[curve]) for row in fitted[column]], style)
            for curve, style in (("mixture", "chosen"), ("kde", "rival1"))
        ]
        words = "power {power:.2f}, K = {components}, bandwidth {bandwidth:g}"
        yield _density_chart(
            "after Box-Cox",
            words.format(**chosen[column]),
            [Series("area", after, "other"), *lines],
        )


def _density_chart(title: str, x_title: str, series: list[Series]) -> Chart:
    points = [point for part in series for point in part.points]
    # A narrow mixture component would flatten everything else, so the histograms set the height.
    top = max((y for part in series if part.kind == "area" for _, y in part.points), default=0)
    top = min(max(y for _, y in points), 2 * top) or 1.0
    x = Axis.over(x_title, (x for x, _ in points), tight=True)
    return Chart(title, x, Axis("", 0, 1.04 * top, ()), series, **_PANEL)
