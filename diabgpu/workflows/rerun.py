"""Where a repeated command writes, and whether an earlier attempt has done its work."""

import json
import os
import re
from contextlib import suppress
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from diabgpu import __version__
from diabgpu.cluster.workspace import claim
from diabgpu.data.files import list_files
from diabgpu.errors import InputError
from diabgpu.options import ClusterOptions, TrainOptions
from diabgpu.progress import Progress
from diabgpu.records import digest
from diabgpu.store.model import load_model
from diabgpu.store.run import METRICS, workspace_of
from diabgpu.workflows.finish import Run

_NO_EFFECT = {option.name for option in fields(ClusterOptions)} - {"device"} | {"out", "overwrite"}


def name_request(data: Any, options: TrainOptions, method: Any) -> str | None:
    """Digest what a run was asked for, without reading the data. A frame has no such name."""
    if not isinstance(data, str | Path | None):
        return None
    named = (*(list_files(data) if data else ()), options.schema, options.card)
    files = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)
        for path in named
        if path and path.exists()
    ]
    asked = {name: str(value) for name, value in vars(options).items() if name not in _NO_EFFECT}
    return digest((__version__, files, asked, method))[:16]


def finished_earlier(request: str | None, options: TrainOptions, progress: Progress) -> Run | None:
    """Return the run that a killed or requeued attempt at `request` wrote, and tidy up after it."""
    out = options.out
    if not (request and out and (out / METRICS).is_file()) or options.overwrite:
        return None
    if not (workspace_of(out).exists() or int(os.environ.get("SLURM_RESTART_COUNT", 0))):
        return None
    metrics = json.loads((out / METRICS).read_bytes())
    if metrics.get("request") != request:
        return None
    with claim(workspace_of(out)):
        progress.say(f"An earlier attempt had finished {out}")
        return Run(out, metrics, load_model(out))


def named_after(data: str) -> Path:
    """Return the run folder that is named after the file `data`."""
    return Path("runs", re.sub(r"[^\w-]+", "", Path(data).name.partition(".")[0]) or "run")


def default_out(data: str, suffix: str = "") -> Path:
    """Return the first free default folder, and clear scratch that finished runs left behind."""
    first = f"{named_after(data)}{suffix}"
    folders = (Path(f"{first}-{n}" if n > 1 else first) for n in count(1))
    while (folder := next(folders)).exists():
        if workspace_of(folder).exists():
            with suppress(InputError), claim(workspace_of(folder)):
                pass
    return folder
