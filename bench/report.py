"""What the report adds to a run: seconds, and the size of the page."""

import json
import tempfile
from pathlib import Path

from bench.measure import command, write_results
from bench.tables import main_table, public, synthetic

# The report's cost does not depend on how long the fit took, so the large table gets a short one.
BRIEF = """
validation = { folds = 2, repeats = 1 }
candidates.baseline = {}
candidates.enriched.enrich = {}
"""


def main(size: str, out: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (brief := folder / "brief.toml").write_text(BRIEF)
        runs = [(main_table(folder), "default")]
        runs += [(source, brief) for source in public("hospital extract")]
        runs.append((synthetic(folder, 10_000_000 if size == "full" else 1_000_000), brief))
        for source, recipe in runs:
            options = [
                word for key, value in source.options.items() for word in (f"--{key}", value)
            ]
            run = folder / "run"
            command("train", source.path, "--recipe", recipe, "--out", run, "--overwrite", *options)
            seconds = json.loads((run / "metrics.json").read_text())["seconds"]
            rows.append(
                {
                    "table": source.name,
                    "metrics.json, s": seconds["summary"],
                    "report, s": seconds["report"],
                    "page, MB": (run / "report.html").stat().st_size / 1e6,
                    "tables, MB": sum(f.stat().st_size for f in (run / "tables").iterdir()) / 1e6,
                }
            )
    write_results("report", rows, out)
