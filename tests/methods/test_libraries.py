import subprocess
import sys

SCRIPT = """
import sys
from diabgpu.stages.libraries import clock, library, skip_scikit_learn_wrappers
import time

skip_scikit_learn_wrappers()
start, real_start = clock(), time.perf_counter()
xgboost = library("xgboost")
assert clock() - start < (time.perf_counter() - real_start) / 2
assert xgboost.Booster and "sklearn" not in sys.modules
assert library("sklearn.cluster").KMeans
"""


def test_xgboost_loads_off_the_clock_and_without_scikit_learn_which_can_still_follow():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
