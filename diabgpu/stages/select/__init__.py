"""The select stage. Each module here registers its selectors with `base.selector`."""

from diabgpu.stages.select import boruta, population, ranking, rfe

__all__ = ["boruta", "population", "ranking", "rfe"]
