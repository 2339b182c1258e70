"""Kills, overlapping runs, stale locks, and readers during a promotion."""

import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import diabgpu
from diabgpu import RunError
from diabgpu.nightly.history import newest_first
from diabgpu.store import lock
from diabgpu.store.registry import Registry, writing
from diabgpu.workflows import registry
from tests.nightly.site import Site


def test_a_kill_at_any_step_leaves_a_whole_champion(site, patients, tmp_path_factory):
    site.configure(gates={"auc_loss": 0.1, "sensitivity_loss": 0.2})
    site.night(patients[:2500])
    patients[:2600].write_csv(site.extract)
    out = tmp_path_factory.mktemp("killed")
    line = [sys.executable, "-m", "tests.nightly.killed", site.folder, out]
    subprocess.run(line, check=True, cwd=Path(__file__).parents[2], timeout=300)

    rows, found, models = patients[:20], [], set()
    for killed in map(Site, sorted(out.iterdir())):
        state = killed.state
        found.append((state.champion, state.pinned))
        assert set(diabgpu.load(killed.registry).predict(rows)["model"]) == {state.champion}
        assert next(newest_first(Registry(killed.registry)))[1].champion == state.champion
        killed.night()
        assert len(killed.state.versions) == 2
        assert (killed.state.champion == "v0001") == state.pinned
        models.add(killed.state.versions[-1].model)
    assert len(found) > 30 and len(models) == 1
    assert list(dict.fromkeys(found)) == [("v0001", False), ("v0002", False), ("v0001", True)]


def test_of_two_overlapping_runs_one_trains(established, patients):
    patients[:10_600].write_csv(established.extract)
    line = [sys.executable, "-m", "diabgpu", "retrain", established.config]
    runs = [
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        for _ in range(2)
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert sum("passed every gate" in output for output in outputs) == 1
    assert sum("is writing to" in output or "unchanged" in output for output in outputs) == 1
    assert [version.name for version in established.state.versions] == ["v0001", "v0002", "v0003"]


def test_a_second_writer_is_told_of_the_first_and_readers_go_on(established):
    with writing(established.registry):
        with pytest.raises(RunError, match=f"process {os.getpid()} on"):
            established.night()
        assert registry.describe(established.registry)["champion"] == "v0002"
    assert established.night().outcome == "unchanged"


def test_a_reader_during_promotions_sees_one_model(established, patients):
    path, rows, done = established.registry, patients[:200], threading.Event()
    names = ("v0001", "v0002")
    expected = {n: diabgpu.load(path / "versions" / n).predict(rows)["risk"] for n in names}

    def read():
        seen = set()
        while not done.is_set():
            scores = diabgpu.load(path).predict(rows)
            (name,) = set(scores["model"])
            assert scores["risk"].equals(expected[name])
            seen.add(name)
        return seen

    loaded_before = diabgpu.load(path)
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            for turn in range(15):
                registry.promote(path, names[turn % 2], force=True)
        finally:
            done.set()
    assert reader.result() == set(names)
    assert loaded_before.predict(rows)["risk"].equals(expected["v0002"])


@pytest.mark.parametrize("kernel_lock", [True, None], ids=["local locks", "no locks"])
def test_a_lock_from_another_machine_goes_stale(tmp_path, monkeypatch, kernel_lock):
    monkeypatch.setattr(lock, "try_lock", lambda file: kernel_lock)
    file = tmp_path / "lock"
    file.write_text("process 7 on another-node")
    with pytest.raises(RunError, match="another-node"), lock.sole_writer(file):
        pass
    os.utime(file, (0, time.time() - lock.STALE_SECONDS - 1))
    with lock.sole_writer(file) as confirm:
        confirm()
        file.write_text("process 8 on a-third-node")
        with pytest.raises(RunError, match="lost its lock"):
            confirm()
    assert file.read_text() == "process 8 on a-third-node"


def test_with_no_kernel_locks_the_holders_process_decides(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "try_lock", lambda file: None)
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.01)
    file = tmp_path / "lock"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as holder:
        file.write_text(f"process {holder.pid} on {socket.gethostname()}")
        with pytest.raises(RunError), lock.sole_writer(file):
            pass
        holder.communicate(b"\n")
    with lock.sole_writer(file):
        os.utime(file, (0, 0))
        time.sleep(0.5)
        assert file.stat().st_mtime > 0
