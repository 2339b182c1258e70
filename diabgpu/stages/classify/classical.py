"""The other classifiers that the papers compare. Linear ones can be saved; the rest cannot."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.links import logit
from diabgpu.options import STRICT
from diabgpu.recipe import NoSettings
from diabgpu.stages.classify.base import Fit, learner
from diabgpu.stages.classify.borrowed import Wrapper, estimator
from diabgpu.stages.classify.linear import Linear
from diabgpu.stages.classify.trees import SMALLEST_VOTE
from diabgpu.stages.features import Features
from diabgpu.stages.prepare import Training

LINEAR_ROWS = 1_000_000
QUADRATIC_ROWS = 10_000
NETWORK_ROWS = 5_000
HOLDS_ROWS = "it would store patients' rows"
NO_FORMAT = "it has no stable stored format"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class RidgeSetting:
    alpha: PositiveFloat = 1.0
    class_weight: Literal["balanced", "none"] = "none"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class MarginSetting:
    C: PositiveFloat = 1.0
    class_weight: Literal["balanced", "none"] = "none"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class KernelSetting(MarginSetting):
    gamma: Literal["scale", "auto"] | PositiveFloat = "scale"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class NeighbourSetting:
    neighbours: PositiveInt = 5


@dataclass(frozen=True, kw_only=True, config=STRICT)
class QuadraticSetting:
    reg_param: Annotated[float, Field(ge=0, le=1)] = 0.01
    """Above 0, since one-hot columns make a covariance singular."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class NetworkSetting:
    layers: tuple[PositiveInt, ...] = (100,)
    alpha: NonNegativeFloat = 1e-4
    max_iter: PositiveInt = 200


@dataclass(frozen=True, kw_only=True, config=STRICT)
class DeepNetworkSetting(NetworkSetting):
    layers: tuple[PositiveInt, ...] = (64, 32, 16)


@dataclasses.dataclass(frozen=True)
class _Live:
    """An estimator that scores for as long as its task lasts."""

    raw: Callable[[Array], Array]
    on_host: bool

    def scores(self, features: Features) -> Array:
        matrix = features.dense()
        raw = self.raw(to_host(matrix) if self.on_host else matrix)
        return namespace(matrix).asarray(raw, np.float32).reshape(1, -1)


def _live(raw: Callable[[Any, Array], Array]) -> Wrapper:
    return lambda fitted, matrix, _: _Live(lambda rows: raw(fitted, rows), namespace(matrix) is np)


def _linear(fitted: Any, matrix: Array, _: Array) -> Linear:
    parts = [to_host(part).ravel() for part in (fitted.intercept_, fitted.coef_)]
    means = to_host(matrix.mean(axis=0, dtype=np.float64))
    return Linear(np.concatenate(parts, dtype=float)[None], means, converged=True)


def _log_ratio(fitted: Any, rows: Array) -> Array:
    logs = fitted.predict_log_proba(rows)
    return logs[:, 1] - logs[:, 0]


_margin = _live(lambda fitted, rows: fitted.decision_function(rows))
_vote = _live(lambda fitted, rows: logit(fitted.predict_proba(rows)[:, 1], SMALLEST_VOTE))
_network = _live(lambda fitted, rows: logit(fitted.predict_proba(rows)[:, 1], 1e-7))

_LDA, _QDA = (f"discriminant_analysis.{k}DiscriminantAnalysis" for k in ("Linear", "Quadratic"))
_MLP = "neural_network.MLPClassifier"

estimator("ridge", "linear_model.RidgeClassifier", RidgeSetting, _linear, LINEAR_ROWS)
estimator("linear_svm", "svm.LinearSVC", MarginSetting, _linear, LINEAR_ROWS)
estimator("lda", _LDA, NoSettings, _linear, LINEAR_ROWS, solver="lsqr", shrinkage=1e-4)
estimator("qda", _QDA, QuadraticSetting, _margin, LINEAR_ROWS, NO_FORMAT)
estimator(
    "naive_bayes", "naive_bayes.GaussianNB", NoSettings, _live(_log_ratio), LINEAR_ROWS, NO_FORMAT
)
estimator("svm", "svm.SVC", KernelSetting, _margin, QUADRATIC_ROWS, HOLDS_ROWS)
estimator(
    "knn",
    "neighbors.KNeighborsClassifier",
    NeighbourSetting,
    _vote,
    QUADRATIC_ROWS,
    HOLDS_ROWS,
    algorithm="brute",
)
estimator("mlp", _MLP, NetworkSetting, _network, NETWORK_ROWS, NO_FORMAT)
estimator("deep_mlp", _MLP, DeepNetworkSetting, _network, NETWORK_ROWS, NO_FORMAT)


@learner("dummy", NoSettings)
def fit_dummy(training: Training, settings: Sequence[NoSettings]) -> Fit:
    """Give every row the prevalence."""
    coefficients = np.zeros((len(settings), 1 + len(training.features.names)))
    coefficients[:, 0] = logit(float(training.labels.mean()))
    return Fit(
        Linear(coefficients, np.zeros(coefficients.shape[1] - 1), True), training.device.kind
    )
