"""The private scratch folder of one run: finished results, and the table that workers load."""

import dataclasses
import hashlib
import json
import os
import shutil
import socket
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from diabgpu import __version__
from diabgpu.errors import InputError
from diabgpu.records import decode, encode
from diabgpu.store.atomic import explaining_full_disk, try_lock

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Results:
    """The finished results of one choice of data, settings, device and version."""

    folder: Path

    @classmethod
    def open(cls, workspace: Path, key: str) -> "Results":
        """Open the results for `key`, and delete those of any other."""
        folder = workspace / f"results-{_name(f'{FORMAT} {__version__} {key}')}"
        for stale in set(workspace.glob("results-*")) - {folder}:
            shutil.rmtree(stale)
        return cls(folder)

    def save(self, key: str, result: Any) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        write_record(self.folder / _name(key), result)

    def load(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return the results that are there and whole. A kill or a crash may have cut one short."""
        found = {}
        for key in keys:
            try:
                found[key] = read_record(self.folder / _name(key))
            except (FileNotFoundError, EOFError, zipfile.BadZipFile):
                continue
        return found


@contextmanager
def claim(workspace: Path) -> Iterator[None]:
    """Hold `workspace` for this run alone, and remove it if the run ends well."""
    workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
    if workspace.is_symlink() or workspace.stat().st_uid != os.getuid():
        raise InputError(f"The scratch folder {workspace} is not yours. Choose another --out.")
    workspace.chmod(0o700)
    lock = workspace / "lock"
    with _removed_if_empty(workspace), lock.open("a+") as held:
        # The last holder may have removed the file between our opening and locking it.
        if try_lock(held) is False or os.fstat(held.fileno()).st_nlink == 0:
            held.seek(0)
            raise InputError(
                f"Another run ({held.read()}) is writing to the same place. "
                "Wait for it, or choose another --out."
            )
        with explaining_full_disk(workspace):
            os.truncate(held.fileno(), 0)
            os.write(held.fileno(), f"process {os.getpid()} on {socket.gethostname()}".encode())
        try:
            yield
            for folder in workspace.glob("*/"):
                shutil.rmtree(folder)
        finally:
            lock.unlink()


@contextmanager
def _removed_if_empty(folder: Path) -> Iterator[None]:
    """Remove `folder` last of all, since NFS keeps a deleted file in it until that is closed."""
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def exchange_folder(workspace: Path | None, fallback: Path | None) -> Iterator[Path]:
    """Yield a private folder for what one attempt gives its workers: the table and the keys.

    With no workspace it lies in `fallback`, or else among the system's temporary files.
    """
    for abandoned in workspace.glob(".diabgpu-*") if workspace else ():
        shutil.rmtree(abandoned, ignore_errors=True)
    with TemporaryDirectory(
        prefix=".diabgpu-", dir=workspace or fallback, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder).resolve()


def write_record(path: Path, value: Any) -> None:
    """Write `value` as an npz file, whose checksums reveal a partial write."""
    tree, attachments = encode(value)
    texts = [name for name, part in attachments.items() if isinstance(part, bytes)]
    header = {"tree": tree, "bytes": texts, "modules": sorted(set(_modules(value)))}
    arrays: dict[str, Any] = {
        name: np.frombuffer(part, np.uint8) if isinstance(part, bytes) else part
        for name, part in {"header": json.dumps(header).encode(), **attachments}.items()
    }
    with explaining_full_disk(path.parent), path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_record(path: Path) -> Any:
    """Undo `write_record`."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
        parts = dict(stored)
    header = json.loads(parts["header"].tobytes())
    for module in header["modules"]:
        if module.startswith("diabgpu."):
            import_module(module)
    return decode(header["tree"], parts | {name: parts[name].tobytes() for name in header["bytes"]})


def _modules(value: Any) -> Iterator[str]:
    """Yield the modules of the records in `value`, which its reader may not have imported yet."""
    if dataclasses.is_dataclass(value):
        yield type(value).__module__
        value = vars(value)
    if isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _modules(item)


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]
