"""The default recipe against FLAML and InterpretML's EBM, on the same training and test rows."""

from pathlib import Path
from typing import Any

import numpy as np
from flaml import AutoML
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score

import diabgpu
from bench import peers
from bench.measure import timed, write_results
from bench.tables import Source, public
from diabgpu.budget import thread_budget


def main(size: str, out: Path) -> None:
    budget, n_small = (60, 10) if size == "full" else (5, 2)
    names = ("EHR", "BRFSS", "DiaHealth") if size == "full" else ("DiaHealth",)
    rows = []
    for source in public(*names):
        n_splits = n_small if source.name == "DiaHealth" else 1
        splits = [one_split(source, seed, budget) for seed in range(n_splits)]
        means = {key: float(np.mean([split[key] for split in splits])) for key in splits[0]}
        gap = means["diabgpu_auc"] - max(means["flaml_auc"], means["ebm_auc"])
        rows.append({"table": source.name, "splits": n_splits, **means, "auc_less_best_peer": gap})
    write_results("automl", rows, out)


def one_split(source: Source, seed: int, budget: float) -> dict[str, float]:
    problem = peers.load_problem(source, seed)
    ours = timed(lambda: diabgpu.train(source.path, seed=seed, **source.options), 1, warm_up=False)
    auc = ours.result.metrics["candidates"][ours.result.selected]["test"]["roc_auc"]
    cores = thread_budget()
    flaml = AutoML(time_budget=budget, metric="roc_auc", n_jobs=cores, seed=seed, verbose=0)
    return {
        "diabgpu_auc": auc,
        "diabgpu_s": ours.seconds,
        **_peer("flaml", flaml, problem),
        **_peer("ebm", ExplainableBoostingClassifier(n_jobs=cores, random_state=seed), problem),
    }


def _peer(name: str, model: Any, problem: peers.Problem) -> dict[str, float]:
    fit = timed(lambda: model.fit(problem.train, problem.train_labels), 1, warm_up=False)
    auc = roc_auc_score(problem.test_labels, model.predict_proba(problem.test)[:, 1])
    return {f"{name}_auc": auc, f"{name}_s": fit.seconds}
