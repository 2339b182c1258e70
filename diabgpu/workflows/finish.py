"""Turn an evaluation into a run folder, and into what Python callers get back."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diabgpu.analysis.card import read_card
from diabgpu.analysis.summary import summarise
from diabgpu.options import TrainOptions
from diabgpu.progress import Progress
from diabgpu.store.atomic import atomic_folder
from diabgpu.store.model import Model, save_model
from diabgpu.store.run import METRICS, check_destination
from diabgpu.validation.results import Evaluation


@dataclass(frozen=True)
class Run:
    """A finished `train` or `evaluate`."""

    path: Path | None
    """The run folder, if one was asked for."""
    metrics: dict[str, Any]
    """What `metrics.json` holds."""
    model: Model

    @property
    def selected(self) -> str:
        return self.model.name

    def __repr__(self) -> str:
        return f"Run(path={self.path!r}, selected={self.selected!r})"

    def predict(self, data: Any, explain: bool = False) -> Any:
        """Score a frame, as `diabgpu.load(path).predict` would."""
        from diabgpu.workflows.predict import Scorer

        return Scorer(self.model, self.model.id).predict(data, explain=explain)

    def save(self, out: str | Path, overwrite: bool = False) -> None:
        """Write the run folder that `--no-report` would have written."""
        check_destination(out := Path(out).expanduser(), overwrite)
        with atomic_folder(out, overwrite) as draft:
            save_model(self.model, draft / "model")
            _write_metrics(self.metrics, draft)


def check_outputs(options: TrainOptions) -> None:
    """Refuse now what would otherwise fail only once the work is done."""
    read_card(options.card)
    if options.out:
        check_destination(options.out, options.overwrite)


def finish(
    evaluation: Evaluation, progress: Progress, started: float, request: str | None = None
) -> Run:
    """Summarise, and write the whole run folder or none of it."""
    options = evaluation.options
    with progress.stage("summary"):
        metrics = summarise(evaluation) | ({"request": request} if request and options.out else {})

    def timed() -> dict[str, Any]:
        seconds = {**progress.seconds, "total": time.perf_counter() - started}
        return metrics | {"seconds": {name: round(value, 3) for name, value in seconds.items()}}

    if options.out is None:
        return Run(None, timed(), evaluation.model)
    with atomic_folder(options.out, options.overwrite) as draft:
        save_model(evaluation.model, draft / "model")
        if options.report:
            from diabgpu.analysis.tables import write_tables
            from diabgpu.report.page import write_report

            with progress.stage("report"):
                write_tables(evaluation, draft, metrics)
                _write_metrics(timed(), draft)
                write_report(draft)
        _write_metrics(metrics := timed(), draft)
        check_destination(options.out, options.overwrite)
    return Run(options.out, metrics, evaluation.model)


def name_source(data: Any) -> str:
    """Name the data as a command would."""
    return str(data) if isinstance(data, str | Path) else "DATA"


def _write_metrics(metrics: dict[str, Any], folder: Path) -> None:
    (folder / METRICS).write_text(json.dumps(metrics, indent=2, allow_nan=False), encoding="utf-8")
