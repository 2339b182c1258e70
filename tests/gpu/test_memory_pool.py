import subprocess
import sys
from importlib.util import find_spec

import pytest

AFTER_CUDF = """
import cudf, cupy
from diabgpu.device import Device
pooled = cupy.get_default_memory_pool().malloc
print(cupy.cuda.get_allocator() == pooled, Device("gpu").xp.cuda.get_allocator() == pooled)
"""


@pytest.mark.gpu
def test_cupy_gets_its_pool_back_from_cudf(gpu):
    if find_spec("cudf") is None:
        pytest.skip("cuDF is not installed")
    printed = subprocess.check_output([sys.executable, "-c", AFTER_CUDF], text=True)
    assert printed.split() == ["False", "True"]
