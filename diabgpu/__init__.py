"""Turn a large EHR table into a validated diabetes-risk model, on GPUs or CPUs."""

__version__ = "0.1.0"
