"""Forests, single trees, scikit-learn's boosters and a rule learner. All are stored as `Trees`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.device import Array, to_host
from diabgpu.numerics.counts import COMMON_ROWS
from diabgpu.numerics.links import logit
from diabgpu.options import STRICT
from diabgpu.recipe import Fraction, Share
from diabgpu.stages.classify.base import Fit, learner, side_by_side
from diabgpu.stages.classify.borrowed import estimator
from diabgpu.stages.classify.trees import Nodes, Trees
from diabgpu.stages.libraries import library
from diabgpu.stages.prepare import Training

MAX_ROWS = 100_000
BOOSTED_ROWS = 25_000
"""These boosters sort every column at every split. XGBoost and LightGBM are for more rows."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TreeSetting:
    max_depth: PositiveInt | None = None
    max_leaves: Annotated[int, Field(ge=2)] = 256
    """Unbounded trees grow with the table, and so would the model and the time to explain it."""
    min_samples_leaf: PositiveInt = COMMON_ROWS
    """A leaf of one row would store where a patient lies, and their outcome."""
    class_weight: Literal["balanced", "none"] = "none"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ForestSetting(TreeSetting):
    trees: PositiveInt = 100
    max_features: Literal["sqrt", "log2"] | Fraction = "sqrt"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class AdaBoostSetting:
    trees: PositiveInt = 50
    learning_rate: PositiveFloat = 1.0


@dataclass(frozen=True, kw_only=True, config=STRICT)
class GradientBoostingSetting:
    trees: PositiveInt = 100
    learning_rate: Fraction = 0.1
    max_depth: PositiveInt = 3
    min_samples_leaf: PositiveInt = COMMON_ROWS
    subsample: Fraction = 1.0


@dataclass(frozen=True, kw_only=True, config=STRICT)
class RuleSetting:
    trees: PositiveInt = 10
    max_depth: PositiveInt = 3
    min_precision: Share = 0.5
    min_recall: Share = 0.01


def _nodes(member: Any, values: np.ndarray) -> Nodes:
    tree = member.tree_
    children = tree.children_left, tree.children_right
    return Nodes(*children, tree.feature, tree.threshold, values, tree.n_node_samples)


def _forest(fitted: Any, matrix: Array, _: Array) -> Trees:
    if hasattr(fitted, "as_treelite"):
        return from_treelite(fitted.as_treelite())
    members = getattr(fitted, "estimators_", [fitted])
    trees = [_nodes(member, member.tree_.value[:, 0, 1] / len(members)) for member in members]
    return Trees.of(trees, matrix.shape[1], votes=True)


def from_treelite(forest: Any) -> Trees:
    """Convert a forest like cuML's: splits test `<=`, and leaves hold both probabilities."""
    trees = []
    for index in range(forest.num_tree):
        field = forest.get_tree_accessor(index).get_field
        left, threshold = field("cleft"), field("threshold").astype(float)
        values = np.zeros(len(left))
        values[left < 0] = field("leaf_vector")[field("leaf_vector_begin")[left < 0] + 1]
        structure = left, field("cright"), field("split_index"), threshold
        trees.append(Nodes(*structure, values / forest.num_tree, field("data_count")))
    return Trees.of(trees, forest.num_feature, votes=True)


def _adaboost(fitted: Any, matrix: np.ndarray, _: np.ndarray) -> Trees:
    """The sum is scikit-learn's `decision_function`."""
    weights = 2 * fitted.estimator_weights_ / fitted.estimator_weights_.sum()
    trees = [
        _nodes(member, weight * (2 * member.tree_.value[:, 0].argmax(axis=1) - 1))
        for member, weight in zip(fitted.estimators_, weights, strict=False)
    ]
    return Trees.of(trees, matrix.shape[1])


def _gradient_boosting(fitted: Any, matrix: np.ndarray, labels: np.ndarray) -> Trees:
    members = fitted.estimators_[:, 0]
    values = [fitted.learning_rate * member.tree_.value[:, 0, 0] for member in members]
    values[0] += logit(labels.mean())
    return Trees.of(list(map(_nodes, members, values)), matrix.shape[1])


estimator("decision_tree", "tree.DecisionTreeClassifier", TreeSetting, _forest, 10 * MAX_ROWS)
estimator("random_forest", "ensemble.RandomForestClassifier", ForestSetting, _forest, MAX_ROWS)
estimator("extra_trees", "ensemble.ExtraTreesClassifier", ForestSetting, _forest, MAX_ROWS)
estimator("adaboost", "ensemble.AdaBoostClassifier", AdaBoostSetting, _adaboost, BOOSTED_ROWS)
estimator(
    "gradient_boosting",
    "ensemble.GradientBoostingClassifier",
    GradientBoostingSetting,
    _gradient_boosting,
    BOOSTED_ROWS,
)


@learner("rules", RuleSetting, library="sklearn.tree", max_rows=MAX_ROWS)
def learn_rules(training: Training, settings: Sequence[RuleSetting]) -> Fit:
    matrix, labels = to_host(training.features.dense()), to_host(training.labels)
    return Fit(side_by_side([_rules(matrix, labels, s, training.seed) for s in settings]), "cpu")


def _rules(matrix: np.ndarray, labels: np.ndarray, setting: RuleSetting, seed: int) -> Trees:
    """Rules in the manner of Skope-rules: the leaves of shallow trees that hold up on unseen rows.

    A row scores the summed precision of the rules it meets, and is over 0 if it meets any.
    """
    build = library("sklearn.tree").DecisionTreeClassifier
    rng, trees = np.random.default_rng(seed), []
    for _ in range(setting.trees):
        grown, unseen = np.split(rng.permutation(len(labels)), [len(labels) * 4 // 5])
        member = build(max_depth=setting.max_depth, min_samples_leaf=COMMON_ROWS, random_state=seed)
        leaves = member.fit(matrix[grown], labels[grown]).apply(matrix[unseen])
        cases, rows = (
            np.bincount(leaves, w, member.tree_.node_count) for w in (labels[unseen], None)
        )
        precision = cases / np.maximum(rows, 1)
        holds = (precision >= setting.min_precision) & (cases >= setting.min_recall * cases.sum())
        trees.append(_nodes(member, precision * holds - setting.min_precision / 2 / setting.trees))
    return Trees.of(trees, matrix.shape[1])
