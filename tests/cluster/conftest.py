import os
import subprocess
import time
from pathlib import Path

import pytest

from diabgpu.data.synth import synth_frame
from tests.cluster.training import DIABGPU, RECIPE, arguments, numbers

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="package", autouse=True)
def workers_import_the_tests():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def until():
    def wait(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.005)
        return found

    return wait


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    path = tmp_path_factory.mktemp("cohort") / "a $(b) 'c'.csv"
    synth_frame(2000, seed=1).write_csv(path)
    path.with_name("recipe.toml").write_text(RECIPE)
    return path


@pytest.fixture(scope="session")
def unbroken(cohort):
    """The numbers of an undisturbed run with one task at a time."""
    out = cohort.with_name("unbroken")
    subprocess.run([*DIABGPU, *arguments(cohort, out), "--workers=1"], check=True)
    return numbers(cohort, out)
