"""The registry: a plain folder of immutable versions, a log of decisions and one pointer.

Replacing `registry.json` is the only step that changes anything for a reader. It names the
champion, lists the versions and counts the decisions, so what a killed writer left is ignored.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter

from diabgpu.errors import InputError
from diabgpu.store.atomic import atomic_file
from diabgpu.store.lock import sole_writer
from diabgpu.store.model import Model, load_model

T = TypeVar("T")

FORMAT = 1
POINTER = "registry.json"


@dataclass(frozen=True)
class Version:
    """One trained challenger. Its folder is a run folder."""

    name: str
    created: str
    model: str
    """The model's id: equal ids score alike."""
    auc: float
    decision: int
    """The number of the decision that judged it."""
    against: str | None
    """The champion that it was judged against."""
    passed: bool


@dataclass(frozen=True)
class State:
    """What `registry.json` holds."""

    champion: str | None = None
    pinned: bool = False
    former: tuple[str, ...] = ()
    """Earlier champions in order; a rollback restores the last."""
    rivals: tuple[str, ...] = ()
    """The earlier champions that may be the best, which a challenger must match too."""
    withdrawn: tuple[str, ...] = ()
    """Champions that were rolled back."""
    n_decisions: int = 0
    n_versions: int = 0
    """Counts pruned versions too, so that no name is ever used twice."""
    versions: tuple[Version, ...] = ()

    def __getitem__(self, name: str) -> Version:
        for version in self.versions:
            if version.name == name:
                return version
        newest = ", ".join(version.name for version in self.versions[-5:]) or "none"
        raise InputError(f"The registry has no version '{name}'. Its newest are: {newest}.")

    def status(self, version: Version) -> str:
        """Say what became of `version`. One that is `waiting` may be promoted as it stands."""
        statuses = {
            "champion": version.name == self.champion,
            "rolled back": version.name in self.withdrawn,
            "former champion": version.name in self.former,
            "not promoted": not version.passed,
            "superseded": version.against != self.champion,
        }
        return next((status for status, holds in statuses.items() if holds), "waiting")

    @property
    def waiting(self) -> str | None:
        """The newest version that has passed the gates against the present champion."""
        return next((v.name for v in self.versions[::-1] if self.status(v) == "waiting"), None)

    def promoted(self, name: str) -> Self:
        outgoing = (self.champion,) if self.champion else ()
        return replace(
            self,
            champion=name,
            former=_without(self.former, name) + outgoing,
            rivals=_without(self.rivals, name) + outgoing,
            withdrawn=_without(self.withdrawn, name),
        )

    def rolled_back(self) -> Self:
        if not (self.champion and self.former):
            raise InputError("The registry has no earlier champion to roll back to.")
        return replace(
            self,
            champion=self.former[-1],
            pinned=True,
            former=self.former[:-1],
            rivals=_without(self.rivals, self.former[-1]),
            withdrawn=(*self.withdrawn, self.champion),
        )

    def pruned(self, keep: int) -> Self:
        """Keep the newest versions, and those that scoring, a rollback or the gates still need."""
        kept = {version.name for version in self.versions[::-1][:keep]}
        kept |= {self.champion or "", self.waiting or "", *self.former[-1:], *self.rivals}
        return replace(
            self,
            former=tuple(name for name in self.former if name in kept),
            withdrawn=tuple(name for name in self.withdrawn if name in kept),
            versions=tuple(version for version in self.versions if version.name in kept),
        )


class Registry:
    """A registry as it stood at one moment."""

    def __init__(self, path: Path) -> None:
        if not (path / POINTER).is_file():
            raise InputError(f"No registry at {path}. `diabgpu retrain` makes one.")
        self.path = path
        self.state = self.read(POINTER, State)

    def folder(self, version: str) -> Path:
        return self.path / "versions" / version

    def model(self, version: str) -> Model:
        return load_model(self.folder(version))

    def decision(self, number: int, kind: type[T]) -> T:
        return self.read(_decision_file(number), kind)

    def read(self, name: str, kind: type[T]) -> T:
        """Read the JSON file `name` as the dataclass `kind`."""
        file = self.path / name
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] <= FORMAT:
                return TypeAdapter(kind).validate_python(stored)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise InputError(f"{file} is missing or damaged. Restore it from a copy.") from None
        raise InputError(
            f"{file} has format {stored['format']}, and this diabgpu reads up to {FORMAT}. "
            "Upgrade diabgpu."
        )


class Writer(Registry):
    """A registry whose lock is held."""

    def __init__(self, path: Path, confirm_lock: Callable[[], None]) -> None:
        super().__init__(path)
        self._confirm_lock = confirm_lock

    def free_version(self) -> str:
        """Name the next version, passing over any that a killed run left unlisted."""
        number = self.state.n_versions + 1
        while self.folder(name := f"v{number:04d}").exists():
            number += 1
        return name

    def write(self, name: str, value: Any) -> None:
        self._confirm_lock()
        _write(self.path / name, value)

    def commit(self, state: State, decision: Any) -> None:
        """Log `decision` and move to `state`: both or neither."""
        numbers = (int(version.name[1:]) for version in state.versions)
        state = replace(
            state,
            n_decisions=self.state.n_decisions + 1,
            n_versions=max([self.state.n_versions, *numbers]),
        )
        self.write(_decision_file(state.n_decisions), decision)
        self.write(POINTER, state)
        self.state = state

    def delete_unlisted(self) -> None:
        """Delete pruned versions, and the drafts and scratch folders of killed runs."""
        listed = {version.name for version in self.state.versions}
        for pattern in ("v[0-9][0-9][0-9]*[0-9]/", ".v[0-9]*/"):
            for folder in (self.path / "versions").glob(pattern):
                if folder.name not in listed:
                    shutil.rmtree(folder)


@contextmanager
def writing(path: Path, create: bool = False) -> Iterator[Writer]:
    """Yield the registry at `path` to its one writer."""
    if create and not (path / POINTER).exists():
        path.mkdir(parents=True, exist_ok=True)
        others = sorted(entry.name for entry in path.glob("[!.]*"))
        if others and POINTER not in others:
            raise InputError(
                f"{path} holds '{others[0]}' but no {POINTER}. If it is a registry, restore that "
                "file from a copy; if not, name an empty or new folder."
            )
    else:
        Registry(path)
    with sole_writer(path / ".lock") as confirm:
        if not (path / POINTER).exists():
            _write(path / POINTER, State())
        yield Writer(path, confirm)


def open_model(path: Path) -> tuple[Model, str]:
    """Return the model at `path`, or a registry's champion, and the stamp that its scores carry."""
    if not (path / POINTER).exists():
        model = load_model(path)
        return model, model.id
    registry = Registry(path)
    if (champion := registry.state.champion) is None:
        waiting = registry.state.waiting
        step = (
            f"`diabgpu registry promote` to approve {waiting}" if waiting else "`diabgpu retrain`"
        )
        raise InputError(f"The registry {path} has no champion yet. Run {step}.")
    return registry.model(champion), champion


def _write(file: Path, value: Any) -> None:
    text = json.dumps({"format": FORMAT, **asdict(value)}, indent=1, allow_nan=False)
    with atomic_file(file) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def _decision_file(number: int) -> str:
    return f"decisions/{number:06d}.json"


def _without(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)
