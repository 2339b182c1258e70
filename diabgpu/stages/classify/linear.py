"""Logistic regression on the coded blocks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat
from pydantic.dataclasses import dataclass

from diabgpu.data.table import count_codes, look_up
from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.design import batches
from diabgpu.numerics.logistic import MAX_STEPS, fit_logistic
from diabgpu.numerics.placement import beside, place
from diabgpu.options import STRICT
from diabgpu.records import record
from diabgpu.stages.classify.base import Contributions, Fit, learner
from diabgpu.stages.features import Features
from diabgpu.stages.prepare import Training


@dataclass(frozen=True, kw_only=True, config=STRICT)
class LinearSetting:
    """Named as in scikit-learn."""

    penalty: Literal["l1", "l2"] = "l2"
    C: PositiveFloat = 1.0
    class_weight: Literal["balanced", "none"] | tuple[PositiveFloat, PositiveFloat] = "none"
    """Or the weights of a negative and of a positive row."""


@record
class Linear:
    """A row of `coefficients` for each setting, the intercept first."""

    coefficients: np.ndarray
    means: np.ndarray
    """Of each column in training: the reference that a contribution is measured from."""
    converged: bool

    def setting(self, index: int) -> Self:
        """Keep one setting."""
        return replace(self, coefficients=self.coefficients[index : index + 1])

    def scores(self, features: Features) -> Array:
        xp = namespace(features.blocks[0].codes)
        weights = xp.asarray(self.coefficients.T)
        edges = np.cumsum([1, *(len(block.names) for block in features.blocks)])
        lookups = [
            b.table @ weights[edges[i] : edges[i + 1]] for i, b in enumerate(features.blocks)
        ]
        lookups[0] += weights[0]
        scores = xp.empty((len(self.coefficients), len(features)), xp.float32)
        for rows in batches(0, len(features), xp):
            total = look_up(lookups[0], features.blocks[0].codes[rows])
            for lookup, block in zip(lookups[1:], features.blocks[1:], strict=True):
                total += look_up(lookup, block.codes[rows])
            scores[:, rows] = total.T
        return scores

    def explain(self, features: Features) -> Contributions:
        """Return the SHAP values of a linear model, coefficient x (value - mean)."""
        intercept, weights = self.coefficients[0, 0], self.coefficients[0, 1:]
        inputs, base = features.dense(), float(intercept + weights @ self.means)
        values = (inputs - self.means) * weights
        return Contributions(values, base, features.names, features.sources, inputs)


@learner("logistic", LinearSetting, library="scipy.sparse")
def fit(training: Training, settings: Sequence[LinearSetting]) -> Fit:
    model = fit_linear(training.features, training.labels, as_in_final_fit(training, settings))
    return Fit(model, training.device.kind, convergence_notes([model]))


def as_in_final_fit(training: Training, settings: Sequence[LinearSetting]) -> list[LinearSetting]:
    """Give a fold the penalty per row that the final fit will have.

    At the same C a fold's fewer rows are shrunk more, and the calibration that is learned from
    their scores would make the final fit's risks too extreme.
    """
    return [replace(setting, C=setting.C / training.share) for setting in settings]


def fit_linear(features: Features, labels: Array, settings: Sequence[LinearSetting]) -> Linear:
    """Fit every setting; those that weight the classes alike share each pass over the rows."""
    xp = namespace(labels)
    n_rows, n_positive = len(labels), int(xp.count_nonzero(labels))
    sums = [count_codes(block.codes, len(block.table)) @ block.table for block in features.blocks]
    means = to_host(xp.concatenate(sums)) / n_rows
    # Unused rows at a table's end, such as that for a missing cell, would swell joint tables.
    lasts = xp.stack([block.codes.max() for block in features.blocks]).tolist()
    blocks = [
        replace(block, table=block.table[: last + 1])
        for block, last in zip(features.blocks, lasts, strict=True)
    ]
    repeats = xp.ones(1, xp.float32)
    if len(blocks) == 1:
        # With one block, the rows are only a count table of code by label.
        counts = place(xp.bincount(2 * blocks[0].codes.astype(xp.int64) + labels), xp)
        xp = namespace(counts)
        cells = xp.flatnonzero(counts)
        table = beside(blocks[0].table, counts)
        blocks, labels = [replace(blocks[0], table=table, codes=cells // 2)], cells % 2
        repeats = counts[cells].astype(xp.float32)

    strengths = np.array([1 / setting.C for setting in settings])
    is_l1 = np.array([setting.penalty == "l1" for setting in settings])
    named = {
        "balanced": (n_rows / 2 / (n_rows - n_positive), n_rows / 2 / n_positive),
        "none": (1, 1),
    }
    coefficients, converged = np.empty((len(settings), 1 + len(features.names))), True
    for kind in dict.fromkeys(setting.class_weight for setting in settings):
        these = np.array([setting.class_weight == kind for setting in settings])
        negative, positive = np.array(named[kind] if isinstance(kind, str) else kind, np.float32)
        weights = xp.where(labels, positive, negative)
        weights *= repeats
        l1, l2 = (strengths * is_l1)[these], (strengths * ~is_l1)[these]
        solution = fit_logistic(blocks, labels, weights, l1, l2)
        coefficients[these] = solution.coefficients
        converged &= bool(solution.converged.all())
    return Linear(coefficients, means, converged)


def convergence_notes(models: Sequence[Linear]) -> tuple[str, ...]:
    if all(model.converged for model in models):
        return ()
    return (f"Logistic regression had not converged after {MAX_STEPS} steps.",)
