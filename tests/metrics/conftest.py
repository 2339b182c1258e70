import numpy as np
import pytest

from diabgpu.numerics.links import expit


@pytest.fixture
def scored():
    """Raw scores with ties, and labels whose true log-odds are 0.7 * raw - 1."""
    rng = np.random.default_rng(0)
    raw = np.round(rng.normal(-1, 2, 1500), 2).astype(np.float32)
    return raw, (rng.random(len(raw)) < expit(0.7 * raw - 1)).astype(np.uint8)
