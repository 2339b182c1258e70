"""The classify stage. Each module here registers its classifiers with `base.learner`."""

from diabgpu.stages.classify import blockwise, linear, xgboost

__all__ = ["blockwise", "linear", "xgboost"]
