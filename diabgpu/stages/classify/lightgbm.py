"""LightGBM, on the CPU: one binned table for all settings, and every tree count off one fit."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.device import to_host
from diabgpu.options import STRICT
from diabgpu.recipe import Fraction
from diabgpu.stages.classify.base import Fit, learner, side_by_side
from diabgpu.stages.classify.trees import Trees
from diabgpu.stages.libraries import LIGHTGBM, library
from diabgpu.stages.prepare import Training


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LightGBMSetting:
    """LightGBM's own parameters and defaults, besides `trees` and `class_weight`."""

    trees: PositiveInt = 100
    class_weight: Literal["balanced", "none"] = "none"
    num_leaves: Annotated[int, Field(ge=2, le=131_072)] = 31
    max_depth: PositiveInt | None = None
    learning_rate: Fraction = 0.1
    subsample: Fraction = 1.0
    colsample_bytree: Fraction = 1.0
    min_child_samples: PositiveInt = 20
    reg_lambda: NonNegativeFloat = 0.0
    reg_alpha: NonNegativeFloat = 0.0


@learner("lightgbm", LightGBMSetting, library="lightgbm", path="trees", max_rows=2_000_000)
def fit(training: Training, settings: Sequence[LightGBMSetting]) -> Fit:
    lightgbm = library("lightgbm")
    shared = LIGHTGBM | {"objective": "binary", "subsample_freq": 1, "seed": training.seed}
    matrix, labels = to_host(training.features.dense()), to_host(training.labels)
    rows = lightgbm.Dataset(matrix, labels, params=shared)
    boosters = {}
    for longest in sorted(settings, key=lambda setting: -setting.trees):
        if (family := replace(longest, trees=1)) not in boosters:
            own = asdict(longest)
            n_trees, own["is_unbalance"] = own.pop("trees"), own.pop("class_weight") == "balanced"
            boosters[family] = lightgbm.train(
                shared | own, rows, n_trees, keep_training_booster=True
            )
    fits = [Trees.of_booster(boosters[replace(s, trees=1)], s.trees) for s in settings]
    return Fit(side_by_side(fits), "cpu")
