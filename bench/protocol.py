"""The enrichment protocol, 5 x 3 CV and a refit, against the best assembled pipeline."""

import math
import tempfile
from pathlib import Path
from typing import Any

import diabgpu
from bench import peers
from bench.measure import command, timed, write_results
from bench.tables import Source, main_table
from diabgpu.budget import thread_budget

N_FOLDS = 15


def main(size: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = main_table(Path(scratch))
        row = side_by_side(source, N_FOLDS if size == "full" else thread_budget())
        flags = ("--recipe", "enrichment", "--only", "enriched", "--no-report", "--overwrite")
        whole = command("train", source.path, *flags, "--out", f"{scratch}/run", repeats=5)
    row |= {"command_s": whole.seconds, "command_ratio": row["peer_s"] / whole.seconds}
    write_results("protocol", [row], out)


def side_by_side(source: Source, n_peer_folds: int) -> dict[str, Any]:
    """Time both. With fewer than all its folds, the peer's time is extrapolated, and says so."""
    options = {"recipe": "enrichment", "only": "enriched", **source.options}
    problem = peers.load_problem(source)
    peers.start_workers()
    search = timed(lambda: peers.choose_setting(problem, n_peer_folds), 1, warm_up=False)
    refit = timed(lambda: peers.refit_auc(problem, search.result), 1, warm_up=False)
    ours = timed(lambda: diabgpu.train(source.path, **options), 5 if n_peer_folds == N_FOLDS else 1)
    waves = math.ceil(N_FOLDS / thread_budget()) / math.ceil(n_peer_folds / thread_budget())
    peer_seconds = search.seconds * waves + refit.seconds
    return {
        "table": source.name,
        "diabgpu_s": ours.seconds,
        "peer_s": peer_seconds,
        "peer_extrapolated": n_peer_folds < N_FOLDS,
        "ratio": peer_seconds / ours.seconds,
        "diabgpu_auc": ours.result.metrics["candidates"]["enriched"]["test"]["roc_auc"],
        "peer_auc": refit.result,
    }
