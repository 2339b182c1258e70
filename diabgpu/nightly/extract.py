"""Tonight's extract: its files, and its rows as each version in play would read them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from diabgpu.cluster.runner import driver_device
from diabgpu.data.cohort import Cohort
from diabgpu.data.files import list_files
from diabgpu.data.hashes import hash_rows
from diabgpu.data.load import load_cohort
from diabgpu.data.schema import Schema
from diabgpu.data.units import mix
from diabgpu.errors import InputError
from diabgpu.nightly.config import Config
from diabgpu.nightly.decision import Extract
from diabgpu.options import ReadOptions
from diabgpu.records import digest


@dataclass(frozen=True)
class Reading:
    """The extract under one schema."""

    cohort: Cohort

    @cached_property
    def row_hashes(self) -> np.ndarray:
        """Each row's hash of its features."""
        return hash_rows(self.cohort.table) if self.cohort.schema.patient else self.patient_hashes

    @property
    def patient_hashes(self) -> np.ndarray:
        assert self.cohort.patient_hashes is not None
        return self.cohort.patient_hashes


class Reader:
    """Reads the extract once for each schema. Until a config changes, all versions share one."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._readings: dict[str, Reading] = {}

    def read(self, schema: Schema | None) -> Reading:
        """Read as `schema` says or, with none, as `train` would."""
        if digest(schema) in self._readings:
            return self._readings[digest(schema)]
        config = self._config
        options = ReadOptions(subgroup=config.subgroup, sheet=config.sheet) if schema else config
        device = driver_device(config)
        cohort = load_cohort(config.data, options, device=device, schema=schema, hashes=True)
        first = next(iter(self._readings.values()), None)
        if first and not np.array_equal(first.cohort.labels, cohort.labels):
            raise InputError(
                "The config now gives other rows or outcomes than the registry's versions were "
                "trained for, so they cannot be compared. Restore it, or name a new registry."
            )
        return self._readings.setdefault(digest(schema or cohort.schema), Reading(cohort))


class Files:
    """The extract's files, as they were when the night began."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._stamps = self._stamp()
        self.digest = digest([_hash_file(file) for file in self._stamps])

    def describe(self, reading: Reading) -> Extract:
        """Summarise the rows that were read from these files."""
        if self._stamp() != self._stamps:
            raise InputError(
                f"{self._data} changed while it was being read, so it may be half written. "
                "Start later, or have the export write another name and rename it when done."
            )
        cohort = reading.cohort
        rows = mix(reading.row_hashes + cohort.labels)
        rows += reading.patient_hashes
        return Extract(
            file_digest=self.digest,
            row_digest=f"{mix(rows).sum():016x}",
            ends_in_newline=all(map(_ends_in_newline, self._stamps)),
            rows_read=cohort.account.rows_read,
            rows_used=cohort.account.rows_used,
            cases=int(np.count_nonzero(cohort.labels)),
        )

    def _stamp(self) -> dict[Path, tuple[int, int]]:
        return {f: (f.stat().st_size, f.stat().st_mtime_ns) for f in list_files(self._data)}


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _ends_in_newline(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read() == b"\n"
