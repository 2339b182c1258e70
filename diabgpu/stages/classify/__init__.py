"""The classify stage. Each module here registers its classifiers with `base.learner`."""

from diabgpu.stages.classify import blockwise, classical, forests, lightgbm, linear, xgboost

__all__ = ["blockwise", "classical", "forests", "lightgbm", "linear", "xgboost"]
