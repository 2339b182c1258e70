"""XGBoost: one quantised matrix for all settings, and every tree count read off one fit."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from pydantic.dataclasses import dataclass
from threadpoolctl import ThreadpoolController

from diabgpu.budget import thread_budget, threads_per_task
from diabgpu.data.table import count_codes
from diabgpu.device import Array, Device, namespace, to_host
from diabgpu.numerics.links import logit
from diabgpu.options import STRICT
from diabgpu.recipe import Fraction
from diabgpu.records import record
from diabgpu.stages.classify.base import Contributions, Fit, learner
from diabgpu.stages.features import Feature, Features
from diabgpu.stages.libraries import library
from diabgpu.stages.prepare import Training

_CUT_PLACE = 0.4721
"""How far between two training values a cut lies. A value to score could be exactly midway."""
_ROWS_PER_THREAD = 10_000
"""With fewer, threads spend longer waiting for each other than they save."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class XGBoostSetting:
    """XGBoost's own parameters and defaults, besides `trees` and `class_weight`."""

    trees: PositiveInt = 100
    class_weight: Literal["balanced", "none"] = "none"
    max_depth: PositiveInt = 6
    learning_rate: Fraction = 0.3
    subsample: Fraction = 1.0
    colsample_bytree: Fraction = 1.0
    colsample_bynode: Fraction = 1.0
    min_child_weight: NonNegativeFloat = 1.0
    gamma: NonNegativeFloat = 0.0
    reg_lambda: NonNegativeFloat = 1.0
    reg_alpha: NonNegativeFloat = 0.0


@contextmanager
def _scoring_threads() -> Iterator[None]:
    """Follow `OMP_NUM_THREADS` as it is now: 1 during a run, and otherwise the user's.

    OpenMP reads it only on loading. If a run loaded it, each new thread would be held at one.
    """
    with _openmp().limit(limits=min(threads_per_task(), os.cpu_count() or 1)):
        yield


@record
class Boosted:
    """Boosters in UBJSON, and for each setting its booster's index and its number of trees."""

    boosters: tuple[bytes, ...]
    settings: tuple[tuple[int, int], ...]
    offsets: tuple[float, ...]
    """Each booster's raw score before its first tree."""

    @cached_property
    def _loaded(self) -> list[Any]:
        xgboost = library("xgboost")
        threads = {"nthread": thread_budget()}
        return [xgboost.Booster(threads, model_file=bytearray(ubj)) for ubj in self.boosters]

    @_scoring_threads()
    def scores(self, features: Features) -> Array:
        matrix = features.dense()
        xp = namespace(matrix)
        if xp is not np and not _is_on_gpu(self._loaded[0]):
            matrix = to_host(matrix)
        scores = xp.empty((len(self.settings), len(features)), xp.float32)
        for index, booster in enumerate(self._loaded):
            counts = sorted((n, row) for row, (i, n) in enumerate(self.settings) if i == index)
            done, total = 0, None
            for trees, row in counts:
                if trees > done:
                    more = booster.inplace_predict(
                        matrix, iteration_range=(done, trees), predict_type="margin"
                    )
                    total = more if total is None else total + (more - self.offsets[index])
                scores[row], done = xp.asarray(total), trees
        return scores

    @_scoring_threads()
    def explain(self, features: Features) -> Contributions:
        """Return XGBoost's exact SHAP values."""
        xgboost = library("xgboost")
        inputs = features.dense()
        values = self._loaded[0].predict(xgboost.DMatrix(inputs), pred_contribs=True)
        values = values.reshape(len(inputs), inputs.shape[1] + 1)
        base = float(values[0, -1]) if len(values) else 0.0
        return Contributions(values[:, :-1], base, features.names, features.sources, inputs)


@learner("xgboost", XGBoostSetting, library="xgboost", path="trees")
def fit(training: Training, settings: Sequence[XGBoostSetting]) -> Fit:
    device = training.device
    kind = "gpu" if device.kind == "gpu" and _can_use_gpu() else "cpu"
    families = list(dict.fromkeys(replace(setting, trees=1) for setting in settings))
    picks = tuple((families.index(replace(s, trees=1)), s.trees) for s in settings)
    longest = [
        replace(family, trees=max(trees for pick, trees in picks if pick == index))
        for index, family in enumerate(families)
    ]
    prevalence = float(training.labels.mean())
    # XGBoost takes no more threads than OpenMP's limit, which a task otherwise holds at one.
    with _openmp().limit(limits=min(device.threads, device.most_per_task)):
        matrix = _quantised(training, kind)
        common = {"device": "cuda" if kind == "gpu" else "cpu", "seed": training.seed}
        boosters = [_boost(matrix, s, prevalence, common, device) for s in longest]

    offsets = tuple(float(logit(_base_score(family, prevalence))) for family in families)
    model = Boosted(tuple(bytes(b.save_raw("ubj")) for b in boosters), picks, offsets)
    # These boosters are already on the task's device.
    vars(model)["_loaded"] = boosters
    notes = () if kind == device.kind else ("XGBoost could not use the GPU and ran on the CPU.",)
    return Fit(model, kind, notes)


def _boost(
    matrix: Any, setting: XGBoostSetting, prevalence: float, common: dict[str, Any], device: Device
) -> Any:
    parameters = asdict(setting) | common
    del parameters["trees"]
    balanced = parameters.pop("class_weight") == "balanced"
    parameters |= {
        "objective": "binary:logistic",
        "base_score": _base_score(setting, prevalence),
        "scale_pos_weight": (1 - prevalence) / prevalence if balanced else 1,
    }
    booster, threads = library("xgboost").Booster(parameters, [matrix]), 0
    most_threads = max(1, matrix.num_row() // _ROWS_PER_THREAD)
    for step in range(setting.trees):
        if threads != (threads := min(device.task_threads(), most_threads)):
            booster.set_param("nthread", threads)
        booster.update(matrix, step)
    return booster


def _base_score(setting: XGBoostSetting, prevalence: float) -> float:
    return 0.5 if setting.class_weight == "balanced" else prevalence


@cache
def _openmp() -> ThreadpoolController:
    library("xgboost")
    return ThreadpoolController().select(user_api="openmp")


def _quantised(training: Training, kind: str) -> Any:
    rows, labels = Features(tuple(map(_lowered, training.features.blocks))).dense(), training.labels
    if kind == "gpu":
        # XGBoost allocates outside CuPy's pool, and cannot claim the blocks that lie idle in it.
        namespace(rows).get_default_memory_pool().free_all_blocks()
    else:
        rows, labels = to_host(rows), to_host(labels)
    return library("xgboost").QuantileDMatrix(rows, labels, nthread=training.device.task_threads())


def _lowered(block: Feature) -> Feature:
    """Move each value of a plain number part of the way down to the one below it.

    XGBoost cuts at values that it was given, so a model would otherwise list patients' own. Every
    training row stays on its side of every cut. Enriched blocks lie on a regular grid already.
    """
    if block.table.shape[1] != 1 or len(block.table) <= 3:
        return block
    xp, values = namespace(block.table), block.table[:, 0]
    seen = xp.unique(values[count_codes(block.codes, len(values)) > 0])
    lowered = xp.concatenate([seen[:1], seen[:-1] + _CUT_PLACE * xp.diff(seen)])
    return replace(block, table=lowered[xp.searchsorted(seen[:-1], values)][:, None])


@cache
def _can_use_gpu() -> bool:
    """A build without CUDA, or for a newer driver, cannot so much as read a device array."""
    xgboost = library("xgboost")
    # A booster does not keep its matrix alive.
    matrix = xgboost.DMatrix(np.zeros((1, 1)))
    return _is_on_gpu(xgboost.Booster({"device": "cuda"}, [matrix]))


def _is_on_gpu(booster: Any) -> bool:
    """XGBoost falls back to the CPU with only a warning; its configuration tells the truth."""
    device = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    return device.startswith("cuda")
