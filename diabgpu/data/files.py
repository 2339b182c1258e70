"""List the files that a path stands for: itself, a folder, a glob, or the members of an archive."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from diabgpu.data.names import listed
from diabgpu.errors import InputError

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ".data")
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True)
class File:
    """The bytes of one table, decompressed as they are read."""

    name: str
    suffix: str
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None
    """Set where the bytes lie on disk as they are."""

    @classmethod
    def of_bytes(cls, name: str, content: bytes) -> "File":
        return cls(name, ".csv", max(len(content), 1), partial(io.BytesIO, content))

    def whole(self) -> Path | bytes:
        """Return what a reader that needs random access can open."""
        if self.path is not None:
            return self.path
        with self.open() as stream:
            return stream.read()


def list_files(source: str | Path) -> list[Path]:
    """Return the files on disk that `source` names, with part 2 before part 10."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [p for p in path.rglob("*") if _is_table(p.relative_to(path))]
    elif path.exists():
        raise InputError(f"{source} is a pipe or a device. Save the table as a file first.")
    else:
        found = [Path(p) for p in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not (found := [p for p in found if p.is_file()]):
        problem = "holds no CSV, Parquet or Excel file" if path.is_dir() else "does not exist"
        raise InputError(f"{source} {problem}. Check the path.")
    return sorted(found, key=lambda p: _natural(str(p)))


def files_of(source: str | Path, member: str | None) -> list[File]:
    """Return the tables in `source`. `member` picks one file of a zip archive."""
    files = []
    for path in list_files(source):
        name = str(path.relative_to(source)) if Path(source) in path.parents else path.name
        suffix, size = path.suffix.lower(), max(path.stat().st_size, 1)
        if suffix == ".zip":
            files += _members(path, member)
        elif suffix in COMPRESSED:
            inner = PurePath(path.stem).suffix.lower()
            files.append(File(name, inner, size, partial(COMPRESSED[suffix], path, "rb")))
        else:
            files.append(File(name, suffix, size, partial(_open_plain, path), path))
    return files


def _open_plain(path: Path) -> IO[bytes]:
    return path.open("rb")


def _members(path: Path, wanted: str | None) -> list[File]:
    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        if member.flag_bits & 1:
            raise InputError(f"{path} needs a password. Unpack it first.")
        with zipfile.ZipFile(path) as archive:
            return archive.open(member)

    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    files = [
        File(m.filename, name.suffix.lower(), max(m.file_size, 1), partial(open_member, m))
        for m in sorted(members, key=lambda m: _natural(m.filename))
        if _is_table(name := PurePath(m.filename)) and name.suffix.lower() in TEXT + EXCEL + PARQUET
    ]
    if not files:
        raise InputError(f"{path} holds no CSV, Parquet or Excel file. Check the archive.")
    chosen = [f for f in files if wanted in (f.name, PurePath(f.name).name, PurePath(f.name).stem)]
    if wanted and not chosen and not any(file.suffix in EXCEL for file in files):
        raise InputError(f"{path} has no '{wanted}'. It holds {listed(f.name for f in files)}.")
    return chosen or files


def _is_table(path: PurePath) -> bool:
    """Say whether `path` is named like a table, and not like a lock, a marker or a hidden file."""
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return not hidden and path.suffix.lower() in (*TEXT, *EXCEL, *PARQUET, *COMPRESSED, ".zip")


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
