"""CPU stand-ins for CUDA XGBoost and for cuML, which take and return only simulated arrays."""

import json
from functools import wraps
from importlib import import_module
from types import SimpleNamespace

import treelite
import xgboost

from tests.gpu.simulated_cupy import ndarray


class QuantileDMatrix(xgboost.QuantileDMatrix):
    def __init__(self, data, label, **options):
        super().__init__(data.values, label.values, **options)


class Booster(xgboost.Booster):
    """A booster that is loaded from a file is a CPU's, as a real one is."""

    def __init__(self, params, *args, **options):
        self.on_device = params.get("device") == "cuda"
        super().__init__(params | {"device": "cpu"}, *args, **options)

    def inplace_predict(self, data, **options):
        if not self.on_device:
            return super().inplace_predict(data, **options)
        return ndarray(super().inplace_predict(data.values, **options))

    def save_config(self):
        config = json.loads(super().save_config())
        config["learner"]["generic_param"]["device"] = "cuda:0" if self.on_device else "cpu"
        return json.dumps(config)


def cuda_xgboost(_):
    """Stand in for `library("xgboost")`. Host matrices go to the real library."""

    def matrix(data, *args, **options):
        kind = QuantileDMatrix if isinstance(data, ndarray) else xgboost.QuantileDMatrix
        return kind(data, *args, **options)

    return SimpleNamespace(QuantileDMatrix=matrix, Booster=Booster, DMatrix=xgboost.DMatrix)


class _Estimator:
    def __init__(self, inner):
        self.inner = inner

    def fit(self, matrix, labels):
        self.inner.fit(matrix.values, labels.values)
        return self

    def __getattr__(self, name):
        if name == "as_treelite" and hasattr(self.inner, "estimators_"):
            return lambda: treelite.sklearn.import_model(self.inner)
        found = getattr(self.inner, name)
        if callable(found):
            return lambda rows: ndarray(found(rows.values))
        return ndarray(found) if name in ("coef_", "intercept_") else found


class _Module:
    def __init__(self, module):
        self.module = module

    def __getattr__(self, name):
        build = getattr(self.module, name)
        return wraps(build, updated=())(lambda **options: _Estimator(build(**options)))


def cuml_or_scikit_learn(name):
    """Stand in for `library`: a module of cuML is scikit-learn's, behind simulated arrays."""
    module = import_module(name.replace("cuml", "sklearn"))
    return _Module(module) if name.startswith("cuml") else module
