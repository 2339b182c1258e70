import sys

import pytest

from diabgpu import device
from diabgpu.stages.classify import borrowed, xgboost
from tests.gpu import simulated_cupy, simulated_libraries


@pytest.fixture
def simulated(monkeypatch):
    """Make `--device gpu` mean the simulation on the CPU, in this process."""
    monkeypatch.setattr(device, "import_module", {"cupy": simulated_cupy}.__getitem__)
    monkeypatch.setattr(device, "_gpu_obstacle", lambda: None)
    monkeypatch.setattr(xgboost, "library", simulated_libraries.cuda_xgboost)
    monkeypatch.setattr(borrowed, "library", simulated_libraries.cuml_or_scikit_learn)
    monkeypatch.setattr(borrowed, "find_spec", lambda name: name)
    monkeypatch.delitem(sys.modules, "rmm", raising=False)
    xgboost._can_use_gpu.cache_clear()
    yield device.pick_device("gpu")
    xgboost._can_use_gpu.cache_clear()


@pytest.fixture
def gpu():
    """A real GPU."""
    if (found := device.pick_device()).kind != "gpu":
        pytest.skip(f"needs a GPU: {found.reason}")
    return found


@pytest.fixture(params=["simulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def either(request):
    """The simulation, and then a real GPU where there is one."""
    return request.getfixturevalue(request.param)
