import numpy as np
import pytest

from diabgpu.data.table import Column, Table
from diabgpu.device import Device
from diabgpu.options import parse
from diabgpu.recipe import Candidate
from diabgpu.stages.prepare import Preparer
from diabgpu.stages.sample import Sample


def _sample(columns, labels):
    coded = []
    for name, values in columns.items():
        if values.dtype.kind == "U":
            levels, codes = np.unique(values, return_inverse=True)
            coded.append(Column(name, levels, codes.astype(np.uint8)))
        else:
            coded.append(Column.from_numbers(name, values.astype(float)))
    return Sample(Table(tuple(coded)), np.asarray(labels, np.uint8))


@pytest.fixture(scope="session")
def make_sample():
    """Build a sample from named arrays and labels."""
    return _sample


@pytest.fixture(scope="session")
def prepare():
    """Fit the stages given as keywords on a sample."""

    def fit(sample, **stages):
        return Preparer(sample, 0, Device())(parse(Candidate, stages, "test"))

    return fit


@pytest.fixture(scope="session")
def clinic():
    """600 patients: two labs and a category that matter, a flag and a count that do not."""
    rng = np.random.default_rng(0)
    glucose, bmi = rng.normal(110, 25, 600).round(), rng.lognormal(3.3, 0.2, 600).round(1)
    smoking = rng.choice(["never", "former", "current"], 600)
    log_odds = (glucose - 125) / 12 + (bmi - 28) / 6 + (smoking == "current") - 0.7
    columns = {
        "glucose": glucose,
        "bmi": np.where(rng.random(600) < 0.1, np.nan, bmi),
        "smoking": smoking,
        "flag": rng.random(600) < 0.2,
        "visits": rng.poisson(3, 600),
    }
    return _sample(columns, rng.logistic(size=600) < log_odds)
