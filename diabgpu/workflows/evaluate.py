"""`evaluate`: how a saved model does on another labelled table."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from diabgpu.data.guard import check_units, scorable
from diabgpu.data.load import load_cohort
from diabgpu.device import Device
from diabgpu.errors import InputError
from diabgpu.options import TrainOptions, parse
from diabgpu.progress import Progress
from diabgpu.store.registry import open_model
from diabgpu.validation.results import CandidateResult, Evaluation
from diabgpu.workflows.finish import Run, check_outputs, finish, name_source
from diabgpu.workflows.rerun import finished_earlier, name_request

OPTIONS = ("out", "overwrite", "report", "card", "target", "positive", "group", "subgroup", "sheet")


def evaluate(
    model: str | Path | Run, data: Any, *, progress: Progress | None = None, **keywords: Any
) -> Run:
    """Score every row of `data` with the saved calibration and threshold. Nothing is fitted."""
    started, progress = time.perf_counter(), progress or Progress()
    if unknown := [name for name in keywords if name not in OPTIONS]:
        raise InputError(f"evaluate has no option '{unknown[0]}'. It has: {', '.join(OPTIONS)}.")
    options = parse(TrainOptions, keywords, "Options")
    saved = model.model if isinstance(model, Run) else open_model(Path(model).expanduser())[0]
    request = name_request(data, options, saved.id)
    if run := finished_earlier(request, options, progress):
        return run
    check_outputs(options)

    with progress.stage("read"):
        cohort = load_cohort(data, options, schema=saved.schema)
    for line in cohort.decisions:
        progress.say(line)
    with progress.stage("score"):
        check_units(cohort.table, saved.profile)
        rows = scorable(cohort.table, saved.schema, saved.profile)
        n_scored = np.count_nonzero(rows)
        if np.count_nonzero(cohort.labels[rows]) in (0, n_scored):
            raise InputError(
                f"The {n_scored:,} rows that can be scored do not include both outcomes. "
                "Run `diabgpu predict` to see each row's status."
            )
        scores = saved.score(cohort.table.take(rows))

    concerns = []
    if saved.provenance.came_from(cohort.labels):
        concerns.append(
            f"The model was trained on {saved.provenance.training_rows:,} of these rows, so the "
            "figures are too good. Quote its own report, or evaluate it on other patients."
        )
    if n_left := len(rows) - n_scored:
        concerns.append(f"{n_left:,} rows could not be scored; `diabgpu predict` says why.")
    evaluation = Evaluation(
        cohort=cohort,
        train_rows=None,
        test_rows=rows,
        split=f"{n_scored:,} rows, all used for testing",
        options=options,
        recipe=None,
        device=Device("cpu", "scoring runs on the CPU"),
        model=saved,
        candidates={saved.name: CandidateResult(saved.decision, scores, saved.pipeline, "cpu")},
        concerns=tuple(concerns),
        source=name_source(data),
    )
    return finish(evaluation, progress, started, request)
