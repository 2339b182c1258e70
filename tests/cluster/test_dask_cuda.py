import os

import numpy as np
import psutil
import pytest

from diabgpu.cluster.launch import start_cluster
from diabgpu.device import Device, gpu_names, pick_device
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress
from tests.cluster.toy import Toy, toy_runner


def own_gpu():
    return os.environ["CUDA_VISIBLE_DEVICES"].split(",")[0]


def test_each_worker_is_given_its_own_gpu_and_keeps_to_loopback(tmp_path, monkeypatch):
    """Only the start-up: Dask-CUDA's own test switch lets its workers run with no GPU."""
    pytest.importorskip("dask_cuda")
    monkeypatch.setenv("DASK_CUDA_TEST_DISABLE_DEVICE_SPECIFIC", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5,6")
    with start_cluster(ClusterOptions(workers=2), Device("gpu"), tmp_path, Progress()) as cluster:
        cluster.client.wait_for_workers(2, timeout=60)
        assert list(cluster.client.nthreads().values()) == [1, 1]
        assert sorted(cluster.client.run(own_gpu).values()) == ["3", "5"]
        sockets = [c for p in psutil.Process().children(True) for c in p.net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


@pytest.mark.gpu
def test_tasks_run_on_a_worker_for_each_gpu():
    pytest.importorskip("dask_cuda")
    if (device := pick_device()).kind != "gpu":
        pytest.skip(device.reason)
    with toy_runner(device="gpu", workers=max(2, len(gpu_names()))) as runner:
        runner.pool.cluster.client.wait_for_workers(len(gpu_names()), timeout=120)
        results = runner.run([Toy(number, seconds=0.5) for number in range(16)], "toys")
    assert runner.device.kind == "gpu"
    assert np.array_equal([result.total for result in results], 10 * np.arange(16))
    assert len({result.pid for result in results}) == len(gpu_names())
