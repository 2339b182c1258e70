"""One logistic regression for each clinical column's block, joined by voting or by stacking."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diabgpu.data.table import look_up
from diabgpu.device import Array, namespace
from diabgpu.numerics.links import expit, logit
from diabgpu.records import record
from diabgpu.stages.classify.base import Contributions, Fit, learner, through_link
from diabgpu.stages.classify.linear import (
    Linear,
    LinearSetting,
    as_in_final_fit,
    convergence_notes,
    fit_linear,
)
from diabgpu.stages.features import Feature, Features
from diabgpu.stages.prepare import Training

STACKING_FOLDS = 3
_SMALLEST_VOTE = 1e-7


@record
class Blockwise:
    """The blocks' probabilities, weighted and summed. Votes are averaged, then made log-odds."""

    members: tuple[Linear, ...]
    weights: np.ndarray
    """(n_settings, 1 + n_members), the intercept first."""
    means: np.ndarray
    """Each member's mean probability in training, under the first setting."""
    votes: bool

    def scores(self, features: Features) -> Array:
        xp = namespace(features.blocks[0].codes)
        weights = xp.asarray(self.weights.T)
        total = xp.zeros((len(features), len(self.weights))) + weights[0]
        for member, block, weight in zip(
            self.members, features.by_source(), weights[1:], strict=True
        ):
            distinct, places = block.distinct()
            total += look_up(weight * _probabilities(member, distinct).T, places)
        return xp.ascontiguousarray(self._link(total).T, dtype=xp.float32)

    def explain(self, features: Features) -> Contributions:
        """Exact for stacking. For voting, each vote's share of the change in log-odds."""
        blocks = features.by_source()
        pairs = zip(self.members, blocks, strict=True)
        inputs = np.stack([_probabilities(member, block)[0] for member, block in pairs], axis=1)
        intercept, weights = self.weights[0, 0], self.weights[0, 1:]
        centre = intercept + weights @ self.means
        values, base = through_link((inputs - self.means) * weights, centre, self._link)
        sources = tuple(block.sources[0] for block in blocks)
        return Contributions(values, base, sources, sources, inputs)

    def _link(self, total: Array) -> Array:
        return logit(total, _SMALLEST_VOTE) if self.votes else total


@learner("voting", LinearSetting, library="scipy.sparse")
def fit_voting(training: Training, settings: Sequence[LinearSetting]) -> Fit:
    members = _fit_members(training, as_in_final_fit(training, settings))
    weights = np.tile([0, *[1 / len(members)] * len(members)], (len(settings), 1))
    return _joined(training, members, weights, convergence_notes(members), votes=True)


@learner("stacking", LinearSetting, library="scipy.sparse")
def fit_stacking(training: Training, settings: Sequence[LinearSetting]) -> Fit:
    """The second layer learns from probabilities of real rows that the first had not seen."""
    settings = as_in_final_fit(training, settings)
    real, xp = training.sample, training.device.xp
    blocks = training.preparation(real.table).by_source()
    inner = [(_fit_members(t, settings), held) for t, held in training.inner_folds(STACKING_FOLDS)]
    labels = xp.concatenate([real.labels[held] for _, held in inner])

    def out_of_fold(position: int, block: Features) -> Feature:
        """Tabulate a member's probabilities: a row for each fold's values, a column per setting."""
        tables, codes = list[Array](), list[Array]()
        for members, held in inner:
            distinct, places = block.take(xp.flatnonzero(held)).distinct()
            codes.append(places.astype(xp.uint32) + sum(map(len, tables)))
            tables.append(_probabilities(members[position], distinct).T)
        table, source = xp.concatenate(tables), block.sources[0]
        narrow = xp.concatenate(codes).astype(np.min_scalar_type(len(table)))
        return Feature(table, narrow, source, (source,))

    columns, layers = [out_of_fold(*numbered) for numbered in enumerate(blocks)], []
    for index, setting in enumerate(settings):
        chosen = tuple(replace(c, table=c.table[:, index : index + 1]) for c in columns)
        layers.append(fit_linear(Features(chosen), labels, [setting]))
    members = _fit_members(training, settings)
    weights = np.concatenate([layer.coefficients for layer in layers])
    notes = convergence_notes([*members, *layers])
    return _joined(training, members, weights, notes, votes=False)


def _fit_members(training: Training, settings: Sequence[LinearSetting]) -> tuple[Linear, ...]:
    return tuple(fit_linear(b, training.labels, settings) for b in training.features.by_source())


def _joined(
    training: Training,
    members: tuple[Linear, ...],
    weights: np.ndarray,
    notes: tuple[str, ...],
    votes: bool,
) -> Fit:
    pairs = zip(members, training.features.by_source(), strict=True)
    means = [float(_probabilities(member.setting(0), block).mean()) for member, block in pairs]
    return Fit(Blockwise(members, weights, np.array(means), votes), training.device.kind, notes)


def _probabilities(member: Linear, block: Features) -> Array:
    return expit(member.scores(block))
