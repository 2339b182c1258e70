"""`train`: from a table to a validated model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from diabgpu import __version__
from diabgpu.cluster.runner import driver_device, open_runner
from diabgpu.cluster.tasks import Workload
from diabgpu.data.cohort import Cohort
from diabgpu.data.load import load_cohort
from diabgpu.data.profile import profile_table
from diabgpu.data.splits import HoldOut, hold_out
from diabgpu.data.synth import synth_frame
from diabgpu.errors import InputError
from diabgpu.options import TrainOptions, parse
from diabgpu.progress import Progress
from diabgpu.recipe import Recipe, load_recipe
from diabgpu.records import digest
from diabgpu.store.model import Model, Provenance, mark_outcomes
from diabgpu.store.run import workspace_of
from diabgpu.validation.curves import check_analyses, trace_curves
from diabgpu.validation.protocol import check_recipe, compare, pick_winner, prepare_rows
from diabgpu.validation.results import Evaluation
from diabgpu.validation.rounds import is_built_in, libraries_of, most_tasks
from diabgpu.workflows.finish import Run, check_outputs, finish, name_source
from diabgpu.workflows.rerun import finished_earlier, name_request

DEMO_ROWS = 20_000


def train(
    data: Any = None, *, demo: bool = False, progress: Progress | None = None, **keywords: Any
) -> Run:
    """Compare a recipe's candidates on `data`, and return the winner with its test figures.

    `data` is a path, or a Polars, pandas or cuDF frame. The keywords are the options of
    `diabgpu train`; with `out`, a run folder is written.
    """
    started, progress = time.perf_counter(), progress or Progress()
    options = parse(TrainOptions, keywords, "Options")
    if demo == (data is not None):
        raise InputError("Give either a table to train on or --demo.")
    recipe = choose_recipe(options)
    request = name_request(data, options, recipe)
    if run := finished_earlier(request, options, progress):
        return run
    check_outputs(options)

    with progress.stage("read"):
        table = synth_frame(DEMO_ROWS, seed=0) if demo else data
        cohort = load_cohort(table, options, device=driver_device(options))
    with progress.stage("split"):
        split = hold_out(cohort, recipe.validation.test_share, options.seed)
    source = "--demo" if demo else name_source(data)
    with fitted(cohort, split, recipe, options, progress, source) as evaluation:
        return finish(evaluation, progress, started, request)


def choose_recipe(options: TrainOptions) -> Recipe:
    """Return the checked recipe that `options` ask for."""
    recipe = load_recipe(options.recipe).only(options.only).with_threshold(options.threshold)
    check_recipe(recipe)
    check_analyses(options.analysis, recipe)
    return recipe


@contextmanager
def fitted(
    cohort: Cohort,
    split: HoldOut,
    recipe: Recipe,
    options: TrainOptions,
    progress: Progress,
    source: str,
) -> Iterator[Evaluation]:
    """Yield the evaluation. Its finished folds are kept, for a rerun, until the block succeeds."""
    for line in (*cohort.decisions, split.description):
        progress.say(line)
    with progress.stage("folds"):
        rows = prepare_rows(cohort, split, recipe.validation, options.seed)
    workspace = workspace_of(options.out) if options.out else None
    key = digest((__version__, rows)) if workspace or options.scheduler else ""
    workload = Workload(rows, key, most_tasks(recipe), libraries_of(recipe), is_built_in(recipe))

    with open_runner(options, driver_device(options), workload, workspace, progress) as runner:
        # Another run may have finished there while this one was reading.
        check_outputs(options)
        with progress.stage("fit"):
            results, failures = compare(runner, rows, recipe)
            name, concerns = pick_winner(results, failures)
            curves = trace_curves(runner, recipe, results, name, options.analysis)

        winner = results[name]
        assert winner.pipeline and winner.cv
        provenance = Provenance(
            version=__version__,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            recipe=recipe.name,
            setting=winner.cv.setting,
            seed=options.seed,
            device=winner.device,
            training_rows=len(rows.training),
            training_cases=int(rows.training.labels.sum()),
            table_rows=len(cohort.labels),
            table_mark=mark_outcomes(cohort.labels),
        )
        profile = profile_table(rows.training.table)
        yield Evaluation(
            cohort=cohort,
            train_rows=split.train,
            test_rows=split.test,
            split=split.description,
            options=options,
            recipe=recipe,
            device=runner.device,
            model=Model(name, cohort.schema, profile, winner.pipeline, winner.decision, provenance),
            candidates=results,
            failures=failures,
            concerns=concerns,
            curves=curves,
            source=source,
        )
