"""`retrain`: one night's work on a registry."""

import time
from pathlib import Path

from diabgpu.errors import DiabgpuError, InputError
from diabgpu.nightly import holdout
from diabgpu.nightly.config import read_config
from diabgpu.nightly.decision import Decision
from diabgpu.nightly.extract import Files
from diabgpu.nightly.history import newest_first, record
from diabgpu.nightly.night import Night
from diabgpu.nightly.promotion import is_repeat, settle, settle_unchanged
from diabgpu.progress import Progress
from diabgpu.records import digest
from diabgpu.store.registry import State, Writer, writing
from diabgpu.workflows.finish import finish
from diabgpu.workflows.train import choose_recipe, fitted


def retrain(
    config: str | Path, *, accept: bool = False, progress: Progress | None = None
) -> Decision:
    """Train a challenger on the extract that `config` names, and promote it if it has earned that.

    A bad extract is recorded, and then raises `InputError`. With `accept`, a person vouches for an
    extract that fails its checks; the challenger must still pass the gates.
    """
    settings = read_config(Path(config))
    recipe = choose_recipe(settings)
    with writing(settings.registry, create=True) as registry:
        night = Night(settings, recipe, registry, accept)
        try:
            state, decision = _run(night, registry, progress or Progress())
        except (DiabgpuError, OSError, MemoryError) as error:
            outcome = "rejected" if isinstance(error, InputError) else "failed"
            night.note(outcome=outcome, reasons=(str(error) or repr(error),), challenger=None)
            record(registry, registry.state, night.decision)
            raise
        return record(registry, state, decision)


def _run(night: Night, registry: Writer, progress: Progress) -> tuple[State, Decision]:
    started, config = time.perf_counter(), night.config
    last = next(
        (entry for _, entry in newest_first(registry) if entry.accepted_extract), Decision()
    )
    night.note(settings=digest((config.judging(), night.recipe))[:16])
    before = last.extract if last.settings == night.decision.settings else None

    with progress.stage("read"):
        files = Files(config.data)
        same_bytes = before and before.file_digest == files.digest
        extract = before if before and same_bytes else files.describe(night.reading)
    night.check_size(last.extract, extract)
    if before and before.row_digest == extract.row_digest:
        return settle_unchanged(registry, config, last, extract)
    with progress.stage("check"):
        night.check_columns()
        recipe = night.plan(last.since_search)

    version = registry.free_version()
    options = config.training(registry.folder(version), night.decision.search is not None)
    cohort, source = night.reading.cohort, str(config.data)
    with fitted(cohort, night.split, recipe, options, progress, source) as evaluation:
        with progress.stage("judge"):
            night.judge(version, evaluation)
        if repeated := is_repeat(registry.state, evaluation.model):
            night.note(outcome="kept", reasons=(repeated,), challenger=None)
            return registry.state, night.decision
        if not registry.state.n_versions:
            registry.write(holdout.FILE, night.rule)
        finish(evaluation, progress, started)
    return settle(registry.state, config, night.decision, evaluation.model)
