"""Figures of what drives the model, and of how it responds to more data or other settings."""

from collections.abc import Iterator

from diabgpu.analysis.describe import Row
from diabgpu.report.charts import Axis, Chart, Mark, Point, Series, Strip, Strips
from diabgpu.report.data_figures import by
from diabgpu.report.wording import METRIC_NAMES, number

_PANEL = {"width": 250, "height": 190}
_MAX_SELECTOR_ROWS = 20
_SHAP = "Contribution to log-odds"
_VARIED = {
    "learning": "Training rows",
    "components": "Mixture components, K",
    "bandwidth": "KDE bandwidth",
    "clusters": "Clusters",
}


def importance(rows: list[Row], swarm: list[Row]) -> Strips:
    """Draw a bar for each column that has a swarm, so that the two figures line up."""
    shown = [row for row in rows if row["column"] in by(swarm, "column")]
    strips = [
        Strip(row["column"], [Mark(0, row["mean_abs_shap"])], [number(row["mean_abs_shap"], ".2f")])
        for row in shown
    ]
    sizes = [0, *(row["mean_abs_shap"] for row in shown)]
    return Strips(Axis.over("Mean size of contribution", sizes, n_steps=4), strips, ("",))


def beeswarm(rows: list[Row]) -> Strips:
    strips = [
        Strip(
            column,
            [
                Mark(b["low"], b["high"], "other", max(0.9 * b["height"], 0.08), shade=b["level"])
                for b in bins
            ],
        )
        for column, bins in by(rows, "column").items()
    ]
    reach = [0, *(row[end] for row in rows for end in ("low", "high"))]
    return Strips(Axis.over(_SHAP, reach, tight=True, n_steps=8), strips, reference=0)


def effects(rows: list[Row]) -> Iterator[Chart]:
    """Draw each continuous column's mean contribution by its value."""
    for column, bins in by((row for row in rows if row["group"] is None), "column").items():
        points = [(b["value"], b["shap"]) for b in bins]
        x = Axis.over("", (b["value"] for b in bins), tight=True)
        y = Axis.over("Log-odds", [0, *(b["shap"] for b in bins)], n_steps=4)
        zero = Series("line", [(x.low, 0), (x.high, 0)], "guide")
        yield Chart(column, x, y, [zero, *_dotted(points, "chosen")], **_PANEL)


def category_effects(rows: list[Row]) -> Iterator[Strips]:
    """Draw the mean contribution of each value of each category."""
    for column, groups in by((row for row in rows if row["group"] is not None), "column").items():
        strips = []
        for row in groups:
            shap = row["shap"]
            bar = Mark(min(shap, 0), max(shap, 0), "case" if shap > 0 else "low")
            strips.append(Strip(row["group"], [bar], [number(shap, "+z.2f")]))
        axis = Axis.over("Log-odds", [0, *(row["shap"] for row in groups)], n_steps=2)
        yield Strips(axis, strips, ("",), 0, column)


def selector(rows: list[Row]) -> Strips:
    """Draw one selector's leading scores, the kept columns in bold."""
    shown = rows[:_MAX_SELECTOR_ROWS]
    strips = [
        Strip(
            row["column"],
            [
                Mark(
                    min(row["score"], 0), max(row["score"], 0), "chosen" if row["kept"] else "clear"
                )
            ],
            [number(row[key], ".0%") for key in ("chosen_in_runs", "kept_in_folds")],
            row["kept"],
        )
        for row in shown
    ]
    axis = Axis.over("Score", [0, *(row["score"] for row in shown)], n_steps=3)
    return Strips(axis, strips, ("Runs", "Folds"))


def clustering(rows: list[Row]) -> Iterator[Chart]:
    """Draw the elbow and the silhouette, with a line at the number of clusters that was chosen."""
    chosen = rows[0]["chosen"]
    x = Axis.over("Clusters", [chosen, *(row["clusters"] for row in rows)], n_steps=4)
    for key, title in (("inertia", "Distance to the centres"), ("silhouette", "Silhouette")):
        y = Axis.over("", (row[key] for row in rows), n_steps=4)
        line = Series("line", [(chosen, y.low), (chosen, y.high)], "ink guide")
        points = [(row["clusters"], row[key]) for row in rows]
        yield Chart(title, x, y, [line, *_dotted(points, "chosen")], **_PANEL)


def analysis(rows: list[Row]) -> Iterator[Chart]:
    """Draw one costly analysis twice: by accuracy, as the papers do, and by log-loss."""
    for column, points in by(rows, "column").items():
        x = Axis.over(_VARIED[rows[0]["analysis"]], (row["value"] for row in points), n_steps=4)
        sides = by(points, "scored")
        for metric in ("accuracy", "log_loss"):
            series = []
            for scored, side in sides.items():
                line = [(row["value"], row[metric]) for row in side]
                style = "chosen" if scored == "held-out" else "baseline"
                series += _dotted(line, style, scored if len(sides) > 1 else "")
            y = Axis.over("", (row[metric] for row in points), n_steps=4)
            title = METRIC_NAMES[metric] + (f": {column}" if column else "")
            yield Chart(title, x, y, series, **_PANEL)


def _dotted(points: list[Point], style: str, label: str = "") -> list[Series]:
    return [Series("line", points, style, label), Series("dots", points, f"{style} fine")]
