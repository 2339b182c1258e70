import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which are not part of the project."""
    if "DIABGPU_DATA" not in os.environ:
        pytest.skip("DIABGPU_DATA does not name the folder of public tables")
    return Path(os.environ["DIABGPU_DATA"])
