"""Turn a large EHR table into a validated diabetes-risk model, on GPUs or CPUs."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names are imported on first use, so that the command line starts quickly.
_HOMES = {
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "predict": "workflows.predict",
    "load": "workflows.predict",
    "inspect": "workflows.inspect",
    "retrain": "workflows.retrain",
    "Run": "workflows.finish",
    "DensityEnricher": "stages.estimators",
    "EnrichedLogisticRegression": "stages.estimators",
    "DiabgpuError": "errors",
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'diabgpu' has no attribute {name!r}")
    return getattr(import_module(f"diabgpu.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
