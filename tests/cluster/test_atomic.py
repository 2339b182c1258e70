import errno
import os
import resource
import signal
import stat
import subprocess
import sys

import polars as pl
import pytest

from diabgpu.errors import InputError, RunError
from diabgpu.store.atomic import atomic_file, atomic_folder

KILLED_WRITER = """
import os, sys
from pathlib import Path
from diabgpu.store.atomic import atomic_folder

def die(event, arguments):
    if event == "os.rename" and Path(arguments[0]).name == sys.argv[2]:
        os.kill(os.getpid(), 9)

sys.addaudithook(die)
with atomic_folder(Path(sys.argv[1])) as draft:
    (draft / "file").write_text("new")
"""


def write_folder(path, text, **options):
    with atomic_folder(path, **options) as draft:
        (draft / "file").write_text(text)


@pytest.mark.parametrize("before_moving", ["run [1]", "new"])
def test_a_kill_at_either_step_of_the_swap_loses_nothing(tmp_path, before_moving):
    run = tmp_path / "run [1]"
    write_folder(run, "old")
    killed = subprocess.run([sys.executable, "-c", KILLED_WRITER, run, before_moving])
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(InputError, match="Another run has written"):
        write_folder(run, "later", overwrite=False)
    assert (run / "file").read_text() == "old"
    assert list(tmp_path.iterdir()) == [run]


def test_writers_that_overlap_each_write_a_whole_folder(tmp_path):
    with atomic_folder(tmp_path / "run") as slow:
        (slow / "other").write_text("slow")
        write_folder(tmp_path / "run", "quick")
    assert [file.name for file in tmp_path.rglob("*")] == ["run", "other"]


@pytest.mark.parametrize("write", [lambda path: path.write_text("x"), pl.DataFrame([1]).write_csv])
@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="this system has no /dev/full")
def test_a_full_disk_leaves_the_earlier_file_and_says_so(tmp_path, write):
    scores = tmp_path / "scores.csv"
    scores.write_text("old")
    with pytest.raises(RunError, match=r"scores\.csv: No space left"), atomic_file(scores) as draft:
        draft.symlink_to("/dev/full")
        write(draft)
    assert scores.read_text() == "old"
    assert list(tmp_path.iterdir()) == [scores]


def test_a_size_limit_met_half_way_leaves_the_earlier_folder(tmp_path):
    write_folder(tmp_path / "run", "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(RunError, match=os.strerror(errno.EFBIG)):
            write_folder(tmp_path / "run", "x" * 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "run/file").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 1


def test_replacing_a_file_keeps_its_permissions_and_links(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_file(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_only_a_file_is_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Name a file"), atomic_file(tmp_path / "pipe"):
        pass
