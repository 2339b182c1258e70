"""The enrichment stages as scikit-learn estimators, for use in a pipeline of one's own."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from diabgpu.budget import threads_per_task
from diabgpu.data.table import Column, Table
from diabgpu.numerics.links import expit
from diabgpu.options import parse
from diabgpu.recipe import Clean, Enrich
from diabgpu.stages.classify.linear import LinearSetting, fit_linear
from diabgpu.stages.clean import NumberRule, fit_rules
from diabgpu.stages.enrich import fit_densities
from diabgpu.stages.features import distinct_names
from diabgpu.stages.prepare import Preparation
from diabgpu.threads import in_threads

_ARRAY: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "order": "F"}
_BATCH_ROWS = 1 << 18
"""Long enough for a column's values to repeat, so that each is enriched once."""


class _Enriching(BaseEstimator):
    def __init__(
        self,
        max_components: int = 10,
        starts: int = 3,
        bandwidths: Sequence[float] = (0.1, 0.2, 0.5, 1, 2),
        random_state: Any = 0,
    ) -> None:
        self.max_components = max_components
        self.starts = starts
        self.bandwidths = bandwidths
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _input_names(self, given: Any = None) -> list[str]:
        return list(OneToOneFeatureMixin.get_feature_names_out(self, given))

    def _coded(self, values: np.ndarray) -> Table:
        columns = zip(self._input_names(), values.T, strict=True)
        coded = in_threads(
            lambda c: Column.from_numbers(*c), columns, len(values), threads_per_task()
        )
        return Table(tuple(coded))

    def _fit_preparation(self, table: Table) -> None:
        keys = ("max_components", "starts", "bandwidths")
        spec = parse(Enrich, {key: getattr(self, key) for key in keys}, type(self).__name__)
        seed = check_random_state(self.random_state).randint(2**31)
        rules = fit_rules(table, Clean())
        self.densities_ = fit_densities(table, rules, spec, seed)
        self._preparation = Preparation(rules=rules, densities=self.densities_)


class DensityEnricher(TransformerMixin, _Enriching):
    """Replace each continuous column by its Box-Cox value, mixture memberships and log-density.

    Columns must be numeric. Missing values take the median; a column of one or two values passes
    through. Fitting works on distinct values, and keeps none of the rows. `densities_` holds
    each enriched column's `boxcox`, `mixture` and `kde`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_preparation(self._coded(validate_data(self, _on_host(X), **_ARRAY)))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, _on_host(X), reset=False, **_ARRAY)
        result = np.empty((len(values), len(self.get_feature_names_out())), order="F")

        def fill(first: int) -> None:
            rows = slice(first, first + _BATCH_ROWS)
            outputs = iter(result[rows].T)
            for column in map(Column.from_numbers, self._preparation.rules, values[rows].T):
                codes = column.codes.astype(np.intp)
                for derived in self._derive(column).T:
                    derived.take(codes, out=next(outputs), mode="clip")

        in_threads(fill, range(0, len(values), _BATCH_ROWS), len(values), threads_per_task())
        return result

    def _derive(self, column: Column) -> np.ndarray:
        """Return a row for each level, then one for a missing cell."""
        rule = self._preparation.rules[column.name]
        assert isinstance(rule, NumberRule)
        if density := self.densities_.get(column.name):
            return density.derive(density.boxcox(rule.values(column.levels)))
        return np.append(column.levels, rule.fill)[:, None]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        given = zip(self._preparation.rules, self._input_names(input_features), strict=True)
        names, sources = list[str](), list[str]()
        for key, name in given:
            derived = self.densities_[key].names(name) if key in self.densities_ else (name,)
            names += derived
            sources += [name] * len(derived)
        return np.array(distinct_names(names, sources), object)


class EnrichedLogisticRegression(ClassifierMixin, _Enriching):
    """Enrichment and binary logistic regression in one step, without the wide matrix.

    `coef_` has an entry for each of `derived_names_`. Probabilities are the model's own; unlike
    those of `diabgpu.train`, they are not calibrated.
    """

    def __init__(
        self,
        penalty: str = "l2",
        C: float = 1.0,
        class_weight: str | dict[Any, float] | None = None,
        max_components: int = 10,
        starts: int = 3,
        bandwidths: Sequence[float] = (0.1, 0.2, 0.5, 1, 2),
        random_state: Any = 0,
    ) -> None:
        super().__init__(max_components, starts, bandwidths, random_state)
        self.penalty = penalty
        self.C = C
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        values, y = validate_data(self, _on_host(X), _on_host(y), **_ARRAY)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es)."
            )
        by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        given = {"penalty": self.penalty, "C": self.C, "class_weight": tuple(by_class)}
        setting = parse(LinearSetting, given, type(self).__name__)
        self._fit_preparation(table := self._coded(values))
        features = self._preparation(table)
        self._linear = fit_linear(features, y == self.classes_[1], [setting])
        self.derived_names_ = np.array(features.names, object)
        self.intercept_, self.coef_ = (
            self._linear.coefficients[:, 0],
            self._linear.coefficients[:, 1:],
        )
        self.converged_ = self._linear.converged
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = self._coded(validate_data(self, _on_host(X), reset=False, **_ARRAY))
        return self._linear.scores(self._preparation(table))[0].astype(np.float64)

    def predict_proba(self, X: Any) -> np.ndarray:
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> np.ndarray:
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(np.intp)]


def _on_host(data: Any) -> Any:
    """cuDF refuses to become a NumPy array unasked."""
    return data.to_pandas() if type(data).__module__.startswith("cudf") else data
