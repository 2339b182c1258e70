"""Write files and folders so that a reader sees the old one or the new one, never a part.

A draft is made in a private, locked folder beside its target. If the writer is killed, the lock
goes with it, and the next write to the same target clears what was left.
"""

import errno
import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from diabgpu.errors import InputError, RunError


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`; on success it replaces `path`."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    path = path.resolve()
    with _staging(path) as staging:
        draft = staging / "new" / path.name
        yield draft
        _flush(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield an empty folder; on success it replaces `path`, whose contents are then deleted.

    Without `overwrite`, a `path` that has contents by then is kept, and the draft is refused.
    """
    path = path.resolve()
    with _staging(path) as staging:
        draft = staging / "new"
        yield draft
        for file in (*draft.rglob("*"), draft):
            _flush(file)
        if path.exists():
            shutil.copymode(path, draft)
            if overwrite:
                path.rename(staging / "old")
        try:
            draft.rename(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            raise InputError(
                f"Another run has written {path} in the meantime. Choose another --out."
            ) from None


@contextmanager
def explaining_full_disk(path: Path) -> Iterator[None]:
    """Turn a full disk or quota into a message that names `path`."""
    try:
        yield
    except OSError as error:
        # Polars gives the cause only in its text.
        for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            if cause in str(error):
                raise RunError(
                    f"Could not write {path}: {cause}. Earlier output is untouched. "
                    "Make room, or choose another --out, and repeat the command."
                ) from error
        raise


def try_lock(file: IO[str]) -> bool | None:
    """Lock `file` until it is closed or this process dies.

    Returns whether the lock was free, or None on a file system without locks.
    """
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """Yield a folder for the `new` draft of `path` and, during the swap, its `old` contents."""
    prefix = f".{path.name}.draft-"
    with explaining_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for other in path.parent.glob(f"{glob.escape(prefix)}*"):
            if _is_abandoned(other):
                _clear(other, path)
        staging = Path(tempfile.mkdtemp(prefix=prefix, dir=path.parent))
        try:
            with (staging / "lock").open("w") as lock:
                try_lock(lock)
                (staging / "new").mkdir()
                yield staging
                with suppress(OSError):  # Not every file system can flush a folder.
                    _flush(path.parent)
        finally:
            _clear(staging, path)


def _is_abandoned(staging: Path) -> bool:
    # A writer takes its lock before it adds anything else, so a lone lock may be a live one.
    with suppress(OSError), (staging / "lock").open("r+") as lock:
        return len(list(staging.iterdir())) > 1 and bool(try_lock(lock))
    return False


def _clear(staging: Path, path: Path) -> None:
    if (staging / "old").exists() and (staging / "new").exists() and not path.exists():
        (staging / "old").rename(path)
    shutil.rmtree(staging, ignore_errors=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
