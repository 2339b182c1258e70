"""The private scratch folder of one run: finished results, and the table that workers load."""

import dataclasses
import fcntl
import hashlib
import json
import os
import shutil
import socket
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from diabgpu import __version__
from diabgpu.errors import InputError
from diabgpu.records import decode, encode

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
        folder.mkdir(mode=0o700, exist_ok=True)
        return cls(folder)

    def save(self, key: str, result: Any) -> None:
        write_record(self.folder / _name(key), result)

    def load(self, keys: Iterator[str]) -> dict[str, Any]:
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
    with (workspace / "lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another run ({(workspace / 'lock').read_text()}) is writing to the same place. "
                "Wait for it, or choose another --out."
            ) from None
        lock.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", end="", file=lock, flush=True)
        yield
        shutil.rmtree(workspace)


def write_record(path: Path, value: Any) -> None:
    """Write `value` as an npz file, whose checksums reveal a partial write."""
    tree, attachments = encode(value)
    texts = [name for name, part in attachments.items() if isinstance(part, bytes)]
    header = {"tree": tree, "bytes": texts, "modules": sorted(set(_modules(value)))}
    arrays: dict[str, Any] = {
        name: np.frombuffer(part, np.uint8) if isinstance(part, bytes) else part
        for name, part in {"header": json.dumps(header).encode(), **attachments}.items()
    }
    with path.open("wb") as file:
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
