"""Clusters that we start, and clusters that we join."""

import json
import os
import threading
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import dask
import numpy as np
import psutil
import pytest
from cloudpickle import dumps
from distributed import Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin

from diabgpu.cluster import worker
from diabgpu.cluster.launch import start_cluster
from diabgpu.cluster.remote import open_worker_pool
from diabgpu.cluster.runner import Runner
from diabgpu.cluster.security import LOOPBACK_HTTP, make_keys
from diabgpu.device import Device
from diabgpu.errors import InputError, RunError
from diabgpu.options import ClusterOptions
from diabgpu.progress import Progress
from tests.cluster.toy import LOADS, Toy, ToyTable, toy_runner

TASKS = [Toy(number) for number in range(6)]
TOTALS = [0, 10, 20, 30, 40, 50]


def totals(results):
    return [result.total for result in results]


def in_process_cluster(**options):
    return LocalCluster(
        **{"n_workers": 2, "threads_per_worker": 1, "protocol": "tcp"} | options,
        processes=False,
        host="127.0.0.1",
        dashboard_address=LOOPBACK_HTTP,
        worker_dashboard_address=LOOPBACK_HTTP,
        silence_logs=50,
    )


@pytest.fixture(scope="class")
def runner(tmp_path_factory, until):
    folder, progress = tmp_path_factory.mktemp("exchange"), Progress()
    earlier = set(psutil.Process().children(recursive=True))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        start_cluster(ClusterOptions(), Device(), folder, progress) as cluster,
        open_worker_pool(cluster, ToyTable(np.arange(5)), folder, progress) as pool,
    ):
        yield Runner(pool, None, progress)
        started = set(psutil.Process().children(recursive=True)) - earlier
    until(lambda: not any(p.is_running() and p.status() != "zombie" for p in started))


class TestOurCluster:
    def test_workers_load_the_table_once_and_keep_libraries_to_one_thread(self, runner):
        results = runner.run(TASKS, "toys")
        assert totals(results) == TOTALS
        assert {(result.loads, result.library_threads) for result in results} == {(1, 1)}
        assert os.getpid() not in {result.pid for result in results}

    def test_nothing_listens_beyond_loopback(self, runner):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
        assert len(sockets) >= 5
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}

    @pytest.mark.parametrize("page", ["status", "info/main/workers.html", "json/identity.json"])
    def test_the_dashboard_is_off(self, runner, page):
        port = runner.pool.cluster.client.cluster.scheduler.http_server.port
        with pytest.raises(HTTPError, match="404"):
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{page}")

    def test_only_a_client_with_the_key_of_this_job_is_let_in(self, runner, tmp_path):
        address, keys = runner.pool.cluster.client.scheduler.address, runner.pool.job.table.parent
        make_keys(tmp_path)
        # This client trusts the scheduler, so it is the scheduler that does the refusing.
        (tmp_path / "ca.pem").write_bytes((keys / "ca.pem").read_bytes())
        for stranger in (
            {"scheduler": address, "tls": tmp_path},
            {"scheduler": address.replace("tls://", "tcp://")},
        ):
            with (
                pytest.raises(RunError, match="Could not connect"),
                toy_runner(tmp_path / "scratch", worker_timeout=0.5, **stranger),
            ):
                pass
        with toy_runner(tmp_path / "scratch", scheduler=address, tls=keys) as guest:
            assert totals(guest.run(TASKS, "toys")) == TOTALS

    def test_a_killed_worker_is_replaced_and_its_tasks_run_again(self, runner, tmp_path):
        (before,) = runner.run(TASKS[:1], "before")
        (tmp_path / "fuse").touch()
        results = runner.run([*TASKS, Toy(6, fuse=tmp_path / "fuse")], "toys")
        assert totals(results) == [*TOTALS, 60]
        assert results[-1].pid != before.pid

    def test_a_task_that_kills_every_worker_says_what_to_change(self, runner, tmp_path):
        with pytest.raises(RunError, match=r"2 workers in turn died.*fewer --workers"):
            runner.run([Toy(0, fuse=tmp_path)], "toys")


def test_workers_that_cannot_start_fail_at_once_with_their_own_words(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; os.write(2, b'no libfoo'); os._exit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with (
        start_cluster(ClusterOptions(), Device(), tmp_path, Progress()) as cluster,
        pytest.raises(RunError, match=r"(?s)workers have stopped.*no libfoo"),
    ):
        cluster.wait_for_workers()


@pytest.fixture(scope="class")
def client():
    with in_process_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        yield client


class TestTheirCluster:
    @pytest.mark.parametrize("form", ["client", "cluster", "address", "host:port", "file"])
    def test_it_is_joined_in_any_form_and_left_as_it_was(self, client, form, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        address = client.scheduler.address
        (tmp_path / "scheduler.json").write_text(json.dumps({"address": address}))
        scheduler = {
            "client": client,
            "cluster": client.cluster,
            "address": address,
            "host:port": address.removeprefix("tcp://"),
            "file": "scheduler.json",
        }[form]
        environment = dict(os.environ)
        with toy_runner(scheduler=scheduler) as runner:
            assert totals(runner.run(TASKS, "toys")) == TOTALS
        assert client.submit(abs, -1).result() == 1
        assert not worker._jobs
        assert dict(os.environ) == environment
        assert [file.name for file in tmp_path.iterdir()] == ["scheduler.json"]

    def test_tasks_stay_tiny_however_large_the_table(self, client, tmp_path):
        sizes = []

        class Weigh(SchedulerPlugin):
            def update_graph(self, scheduler, *, tasks, **_):
                sizes.extend(len(dumps(scheduler.tasks[key].run_spec)) for key in tasks)

        client.cluster.scheduler.add_plugin(Weigh())
        LOADS.clear()
        with toy_runner(tmp_path, rows=1_000_000, scheduler=client) as runner:
            runner.run(TASKS, "toys")
        assert len(sizes) == len(TASKS)
        assert max(sizes) < 2000
        assert len(LOADS) == 1

    def test_workers_that_cannot_see_the_table_say_so(self, client, tmp_path):
        with (
            pytest.raises(RunError, match="storage that every worker shares"),
            toy_runner(tmp_path, scheduler=client) as runner,
        ):
            runner.pool.job.table.unlink()
            runner.run(TASKS, "toys")

    def test_workers_of_another_version_are_refused(self, client, tmp_path, monkeypatch):
        monkeypatch.setattr(worker, "__version__", "0.0.1")
        with (
            pytest.raises(RunError, match=r"has diabgpu 0\.0\.1"),
            toy_runner(tmp_path, scheduler=client),
        ):
            pass

    def test_a_worker_out_of_memory_says_what_to_change(self, client, tmp_path):
        with (
            pytest.raises(RunError, match="fewer --workers"),
            toy_runner(tmp_path, scheduler=client) as runner,
        ):
            runner.run([Toy(0, error=MemoryError())], "toys")


def test_workers_that_never_arrive_or_all_leave_time_out_with_the_cause(tmp_path):
    with in_process_cluster(n_workers=0) as cluster:
        options = {"scheduler": cluster, "worker_timeout": 0.3}
        with pytest.raises(RunError, match=r"in 0\.3 s.*queued"), toy_runner(tmp_path, **options):
            pass
        cluster.scale(1)
        cluster.wait_for_workers(1)
        with pytest.raises(RunError, match="No worker"), toy_runner(tmp_path, **options) as runner:
            threading.Timer(0.1, cluster.scale, [0]).start()
            runner.run([Toy(number, seconds=0.1) for number in range(100)], "toys")


def test_a_lost_scheduler_ends_the_run(tmp_path):
    with in_process_cluster() as cluster:
        options = {"scheduler": cluster.scheduler_address, "worker_timeout": 1}
        with pytest.raises(RunError, match="was lost"), toy_runner(tmp_path, **options) as runner:
            threading.Timer(0.1, cluster.close).start()
            runner.run([Toy(number, seconds=0.1) for number in range(100)], "toys")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "missing.json"}, "neither an address"),
        ({"scheduler": "ftp://127.0.0.1:1"}, "ftp"),
        ({"scheduler": "tls://127.0.0.1:1"}, "--tls"),
        ({"scheduler": "tls://127.0.0.1:1", "tls": "missing"}, r"ca\.pem is missing"),
    ],
)
def test_a_scheduler_that_is_named_wrongly_is_an_input_error(tmp_path, options, message):
    with (
        pytest.raises(InputError, match=message),
        toy_runner(tmp_path, worker_timeout=0.2, **options),
    ):
        pass
