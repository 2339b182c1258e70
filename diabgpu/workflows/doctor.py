"""`doctor`: what this machine has, and whether its GPU gives the CPU's answers."""

import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from diabgpu import __version__
from diabgpu.cluster.runner import open_runner
from diabgpu.cluster.tasks import Workload
from diabgpu.data.load import load_cohort
from diabgpu.data.splits import hold_out
from diabgpu.data.synth import synth_frame
from diabgpu.device import Device
from diabgpu.errors import RunError
from diabgpu.metrics.performance import roc_auc
from diabgpu.numerics.links import expit
from diabgpu.options import ClusterOptions, ReadOptions
from diabgpu.progress import Progress
from diabgpu.recipe import BUILT_IN, Candidate, Classify, Validation, load_recipe
from diabgpu.records import digest
from diabgpu.stages.classify.base import LEARNERS
from diabgpu.stages.prepare import STAGES
from diabgpu.validation.protocol import prepare_rows
from diabgpu.validation.tasks import FitTask, Fold, Job, Outcome, Rows

LIBRARIES = (
    *("numpy", "scipy", "polars", "sklearn", "xgboost", "lightgbm", "dask", "distributed"),
    *("cupy", "cudf", "cuml", "dask_cuda"),
)
CPU = Device()
N_ROWS = 8000

RISK_TOLERANCE = 0.002
"""Where both devices run the same mathematics, no patient's probability may differ by more."""
AUC_TOLERANCE = 0.03
"""Where they use different libraries or random streams, the held-out AUC may differ by this."""
SAME_MATHEMATICS = ("clean", "enrich", "logistic", "stacking", "voting")


@dataclass(frozen=True)
class Check:
    """How one GPU path compares with the CPU."""

    name: str
    passed: bool
    detail: str


def describe_machine(device: Device) -> dict[str, str]:
    """Return the device and resources that a run would have, and each library's version."""
    # A library may come under several package names, such as cupy-cuda12x or xgboost-cpu.
    packages = metadata.packages_distributions()
    versions = {
        library: [f"{name} {metadata.version(name)}" for name in {*packages.get(library, ())}]
        for library in LIBRARIES
    }
    return {
        "diabgpu": __version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "device": f"{device.kind} ({device.reason})",
        "threads": str(device.threads),
        "memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB",
        "slurm": shutil.which("sbatch") or "sbatch not found",
    } | {name: ", ".join(sorted(found)) or "not installed" for name, found in versions.items()}


def check_parity(device: Device) -> Iterator[Check]:
    """Run each reader, stage and classifier on `device` and on the CPU, on a synthetic cohort."""
    frame = synth_frame(N_ROWS, seed=0)
    with TemporaryDirectory() as folder:
        for suffix, write in (("csv", frame.write_csv), ("parquet", frame.write_parquet)):
            write(file := Path(folder, f"cohort.{suffix}"))
            yield _attempt(f"read {suffix}", partial(_compare_reading, file, device))

    cohort = load_cohort(frame, ReadOptions())
    rows = prepare_rows(cohort, hold_out(cohort, 0.25, 0), Validation(folds=2, repeats=1), 0)
    for name, candidate in _candidates().items():
        yield _attempt(name, partial(_compare_fits, name, candidate, rows, device))
    if device.kind == "gpu":
        yield _attempt("dask-cuda", partial(_compare_workers, rows, device))


def _candidates() -> dict[str, Candidate]:
    """Return a candidate for each classifier, and for each kind of stage in a built-in recipe."""
    found = {}
    for recipe in sorted(BUILT_IN.glob("*.toml")):
        for candidate in load_recipe(recipe).candidates.values():
            for stage in STAGES:
                if spec := getattr(candidate, stage):
                    name = f"{stage} {getattr(spec, 'method', '')}".strip()
                    found[name] = replace(Candidate(), **{stage: spec})
    return found | {name: Candidate(classify=Classify(model=name)) for name in LEARNERS}


def _attempt(name: str, compare: Callable[[], tuple[bool, str]]) -> Check:
    try:
        return Check(name, *compare())
    # Whatever breaks one path is the finding, and the other paths are still worth checking.
    except Exception as error:
        return Check(name, False, f"{type(error).__name__}: {error}")


def _compare_reading(file: Path, device: Device) -> tuple[bool, str]:
    if device.kind == "gpu":
        if find_spec("cudf") is None:
            return False, "cuDF is not installed, so files are read on the CPU"
        # Once cuDF is loaded it reads even a small file.
        import_module("cudf")
    cohorts = (load_cohort(file, ReadOptions(), device=each) for each in (CPU, device))
    same = len({digest((cohort.table, cohort.labels)) for cohort in cohorts}) == 1
    return same, "the same table" if same else "the tables differ"


def _compare_fits(name: str, candidate: Candidate, rows: Rows, device: Device) -> tuple[bool, str]:
    exact = name in SAME_MATHEMATICS
    task = FitTask(None if exact else Fold(0, 0), (Job(candidate, ({},)),))
    (expected,), (found,) = task.run(rows, CPU), task.run(rows.to(device.xp), device)
    passed, detail = _agreement(expected, found)
    # XGBoost is the one library that moves to the CPU unasked; the others have no GPU version.
    if found.device != device.kind:
        return passed and name != "xgboost", f"{detail}; ran on the {found.device.upper()}"
    return passed, detail


def _compare_workers(rows: Rows, device: Device) -> tuple[bool, str]:
    if find_spec("dask_cuda") is None:
        return False, "not installed, so only one GPU can be used"
    task = FitTask(None, (Job(Candidate(), ({},)),))
    # Asking for two workers starts Dask-CUDA even on a lone GPU.
    options = ClusterOptions(workers=2)
    with open_runner(options, device, Workload(rows), None, Progress(quiet=True)) as runner:
        ((found,),) = runner.run([task], "Dask-CUDA")
    return _agreement(task.run(rows, CPU)[0], found)


def _agreement(expected: Outcome, found: Outcome) -> tuple[bool, str]:
    if failure := expected.failure or found.failure:
        raise RunError(failure)
    if expected.test_scores is None or found.test_scores is None:
        first, second = (roc_auc(outcome.tallies[0]) or 0 for outcome in (expected, found))
        return abs(first - second) <= AUC_TOLERANCE, f"AUC {second:.3f} against {first:.3f}"
    gap = float(np.abs(expit(expected.test_scores) - expit(found.test_scores)).max())
    return gap <= RISK_TOLERANCE, f"probabilities within {gap:.1e}"
