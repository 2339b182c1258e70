"""The options of a run, shared by the command line, the Python API and retraining configs."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from diabgpu.device import DeviceRequest
from diabgpu.errors import InputError

T = TypeVar("T")

STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v or ())
]
"""Column or candidate names; one name may be given bare."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ReadOptions:
    """How to read a table. Each option overrides the schema file, which overrides inference."""

    target: str | None = None
    positive: Annotated[
        str | None, BeforeValidator(lambda v: str(v) if isinstance(v, bool) else v)
    ] = None
    id: Names = ()
    drop: Names = ()
    keep: Names = ()
    schema: Path | None = None
    group: str | None = None
    time: str | None = None
    split: str | None = None
    subgroup: Names = ()
    sheet: str | None = None


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ClusterOptions:
    """Where to run. None of these changes a result."""

    device: DeviceRequest = "auto"
    workers: Annotated[int, Field(ge=1)] | None = None
    scheduler: Any = None
    """A scheduler's address, a scheduler file, or a `distributed.Client`."""
    tls: Path | None = None
    """A folder with ca.pem, cert.pem and key.pem, for a scheduler that asks for them."""
    worker_timeout: Annotated[float, Field(gt=0)] = 300
    dashboard: bool = False


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TrainOptions(ReadOptions, ClusterOptions):
    """Everything that `train` takes besides the data."""

    out: Path | None = None
    overwrite: bool = False
    recipe: str | Path = "default"
    only: Names = ()
    threshold: str | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    report: bool = True
    analyses: Names = ()
    card: Path | None = None


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def parse(kind: type[T], values: Mapping[str, Any], source: str) -> T:
    """Build the settings `kind` from `values`, or name each wrong key of `source`."""
    try:
        return _adapter(kind).validate_python(values)
    except ValidationError as error:
        problems = (
            f"'{'.'.join(map(str, found['loc']))}': "
            + ("unknown key" if found["type"] == "unexpected_keyword_argument" else found["msg"])
            for found in error.errors()
        )
        raise InputError(f"{source}: {'; '.join(problems)}") from None
