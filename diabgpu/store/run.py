"""The run folder: where it goes, and when one may be replaced."""

from pathlib import Path

from diabgpu.errors import InputError

METRICS = "metrics.json"
RUN_CONTENTS = frozenset({METRICS, "model", "report.html", "tables"})


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse to write over anything but an empty folder or, if asked, an earlier run."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder for the run.")
    contents = {entry.name for entry in folder.iterdir()}
    if others := sorted(contents - RUN_CONTENTS if METRICS in contents else contents):
        raise InputError(
            f"{folder} holds '{others[0]}', which is not part of a run and would be lost. "
            "Move it, or choose another --out."
        )
    if contents and not overwrite:
        raise InputError(
            f"{folder} holds a finished run. Choose another --out or pass --overwrite."
        )


def workspace_of(folder: Path) -> Path:
    """Return the private scratch folder in which an unfinished run keeps its folds."""
    return folder.resolve().with_name(f".{folder.resolve().name}.work")
