"""The saved model: a JSON manifest, an npz without pickles, and the libraries' own formats."""

import hashlib
import io
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from diabgpu.data.profile import Profile
from diabgpu.data.schema import Schema
from diabgpu.data.table import Table
from diabgpu.errors import InputError
from diabgpu.recipe import Setting
from diabgpu.records import decode, digest, encode, record
from diabgpu.stages.classify.base import Contributions
from diabgpu.stages.decide import Decision, Scores
from diabgpu.stages.pipeline import Pipeline

FORMAT = 1
MANIFEST = "manifest.json"
ARRAYS = "arrays.npz"


@record
class Provenance:
    """How a model came to be."""

    version: str
    created: str
    recipe: str
    setting: Setting
    seed: int
    device: str
    training_rows: int
    training_cases: int
    table_rows: int = 0
    table_mark: str = ""
    """`mark_outcomes` of the whole table, test rows included."""

    def came_from(self, labels: np.ndarray) -> bool:
        """Whether these are the outcomes of that table, perhaps with rows added at the end."""
        return mark_outcomes(labels[: self.table_rows]) == self.table_mark


def mark_outcomes(labels: np.ndarray) -> str:
    """Return 32 bits that tell one table from another: too few to give any outcome away."""
    return _checksum(np.packbits(labels).tobytes())[:8]


@record
class Model:
    """All that scoring needs. It holds parameters, regular grids and rounded bounds: no rows."""

    name: str
    schema: Schema
    profile: Profile
    pipeline: Pipeline
    decision: Decision
    provenance: Provenance

    @cached_property
    def id(self) -> str:
        """The candidate's name and a digest of what was learned."""
        return f"{self.name}-{digest((self.pipeline, self.decision))[:8]}"

    def score(self, table: Table) -> Scores:
        return self.decision(self.pipeline.raw_scores(table))

    def explain(self, table: Table) -> Contributions:
        return self.pipeline.explain(table)


def save_model(model: Model, folder: Path) -> None:
    """Write `model` into a new `folder`, which the caller moves into place."""
    tree, attachments = encode(model)
    files = {f"{name}.bin": part for name, part in attachments.items() if isinstance(part, bytes)}
    arrays: dict[str, Any] = {k: v for k, v in attachments.items() if isinstance(v, np.ndarray)}
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    files[ARRAYS] = buffer.getvalue()
    checksums = {name: _checksum(content) for name, content in files.items()}
    checksums["model"] = _checksum(json.dumps(tree).encode())
    manifest = {"format": FORMAT, "checksums": checksums, "model": tree}
    folder.mkdir()
    for name, content in {**files, MANIFEST: json.dumps(manifest, indent=1).encode()}.items():
        (folder / name).write_bytes(content)


def load_model(path: Path) -> Model:
    """Read the model in a run folder, or in its `model/`, checking every byte."""
    folder = path / "model" if (path / "model").is_dir() else path
    if not (folder / MANIFEST).is_file():
        raise InputError(f"No model at {path}. Give a run folder, its model/ folder or a registry.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(
                f"The model at {path} has format {manifest['format']}, and this diabgpu reads up "
                f"to {FORMAT}. Upgrade diabgpu."
            )
        files = {}
        for name, expected in manifest["checksums"].items():
            content = (
                json.dumps(manifest["model"]).encode()
                if name == "model"
                else (folder / Path(name).name).read_bytes()
            )
            if _checksum(content) != expected:
                raise ValueError(f"the checksum of '{name}' does not match")
            files[name.removesuffix(".bin")] = content
        del files["model"]
        return decode(manifest["model"], files | dict(np.load(io.BytesIO(files[ARRAYS]))))
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The model at {path} is damaged ({error}). Restore it from a copy, or train again."
        ) from None


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
