"""The stored form of every tree model but XGBoost's: LightGBM's text, which gives exact SHAP."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from diabgpu.device import Array, namespace, to_host
from diabgpu.numerics.links import logit
from diabgpu.records import record
from diabgpu.stages.classify.base import Contributions, through_link
from diabgpu.stages.features import Features
from diabgpu.stages.libraries import library

SMALLEST_VOTE = 0.002
"""A unanimous vote is this far from certainty, so that its log-odds can be calibrated."""


@dataclass(frozen=True)
class Nodes:
    """One tree, its root first. A row goes left if its `feature` is at most `threshold`."""

    left: np.ndarray
    """Negative at a leaf."""
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    rows: np.ndarray

    def text(self) -> str:
        """LightGBM numbers splits and leaves apart, and writes leaf i as ~i."""
        leaf: np.ndarray = self.left < 0
        split = ~leaf
        number = np.where(leaf, -np.cumsum(leaf), np.cumsum(split) - 1)
        fields = {
            "num_leaves": leaf.sum(keepdims=True),
            "num_cat": np.zeros(1, int),
            "split_feature": self.feature[split],
            "threshold": self.threshold[split],
            "left_child": number[self.left[split]],
            "right_child": number[self.right[split]],
            "leaf_value": self.value[leaf],
            "leaf_count": self.rows[leaf],
            "internal_count": self.rows[split],
        }
        return "".join(f"{k}={' '.join(map(str, v.tolist()))}\n" for k, v in fields.items())


@record
class Trees:
    """Trees whose leaves are summed: to the raw score or, if they vote, to a probability."""

    model: bytes
    votes: bool = False

    @classmethod
    def of(cls, trees: Sequence[Nodes], n_columns: int, votes: bool = False) -> Self:
        body = "".join(f"Tree={index}\n{tree.text()}\n\n" for index, tree in enumerate(trees))
        return cls(_model_text(body, n_columns), votes)

    @classmethod
    def of_booster(cls, booster: Any, n_trees: int) -> Self:
        """Keep the trees alone: the header holds each column's extremes, which are patients'."""
        text = booster.model_to_string(num_iteration=n_trees)
        body = re.split(r"^(?=Tree=0$)|^end of trees$", text, flags=re.MULTILINE)[1]
        return cls(_model_text(body, booster.num_feature()))

    @cached_property
    def _booster(self) -> Any:
        return library("lightgbm").Booster(model_str=self.model.decode())

    def scores(self, features: Features) -> Array:
        matrix = features.dense()
        total = self._booster.predict(to_host(matrix), raw_score=True)
        return namespace(matrix).asarray(self._link(total)[None], np.float32)

    def explain(self, features: Features) -> Contributions:
        """Return exact SHAP values; those of a vote are then scaled to log-odds."""
        inputs = features.dense()
        shares = np.zeros((0, inputs.shape[1] + 1))
        if len(inputs):
            shares = self._booster.predict(inputs, pred_contrib=True)
        values, base = through_link(shares[:, :-1], shares[:1, -1].sum(), self._link)
        return Contributions(values, base, features.names, features.sources, inputs)

    def _link(self, total: Array) -> Array:
        return logit(total, SMALLEST_VOTE) if self.votes else total


def _model_text(trees: str, n_columns: int) -> bytes:
    return (
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
        f"max_feature_idx={n_columns - 1}\n"
        f"feature_names={' '.join(f'Column_{index}' for index in range(n_columns))}\n"
        f"feature_infos={' '.join(['none'] * n_columns)}\n\n"
        f"{trees}end of trees\n"
    ).encode()
