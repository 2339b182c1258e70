"""The options of a run, shared by the command line, the Python API and retraining configs."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)
from pydantic.dataclasses import dataclass

from diabgpu.device import DeviceRequest
from diabgpu.errors import InputError

T = TypeVar("T")

STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v or ())
]
"""Column or candidate names; one name may be given bare."""
Place = Annotated[Path, AfterValidator(Path.expanduser)]


def _as_text(value: Any) -> Any:
    """Write what Python and TOML can give as it would be typed."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, bool | Path) else value


Text = Annotated[str, BeforeValidator(_as_text)]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ReadOptions:
    """How to read a table. Each option overrides the schema file, which overrides inference."""

    target: str | None = None
    positive: Text | None = None
    id: Names = ()
    drop: Names = ()
    keep: Names = ()
    schema: Place | None = None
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
    tls: Place | None = None
    """A folder with ca.pem, cert.pem and key.pem, for a scheduler that asks for them."""
    worker_timeout: Annotated[float, Field(gt=0)] = 300
    dashboard: bool = False

    def __post_init__(self) -> None:
        if self.tls and self.scheduler is None:
            raise InputError(
                "--tls is for the cluster that --scheduler names. Give both, or neither."
            )


@dataclass(frozen=True, kw_only=True, config=STRICT)
class TrainOptions(ReadOptions, ClusterOptions):
    """Everything that `train` takes besides the data."""

    out: Place | None = None
    overwrite: bool = False
    recipe: Text = "default"
    only: Names = ()
    threshold: str | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    report: bool = True
    analysis: Names = ()
    card: Place | None = None


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def parse(kind: type[T], values: Mapping[str, Any], source: str) -> T:
    """Build the settings `kind` from `values`, or name each wrong key of `source`."""
    try:
        return _adapter(kind).validate_python(values)
    except ValidationError as error:
        problems = (_word_problem(found, kind) for found in error.errors())
        raise InputError(f"{source}: {'; '.join(problems)}") from None


def _word_problem(found: Any, kind: Any) -> str:
    key, problem = ".".join(map(str, found["loc"])), found["msg"].removeprefix("Value error, ")
    if found["type"] == "unexpected_keyword_argument":
        near = get_close_matches(key, [option.name for option in fields(kind)], 1)
        problem = f"unknown key (did you mean '{near[0]}'?)" if near else "unknown key"
    elif problem.startswith("Input should") and isinstance(found["input"], str | int | float):
        problem += f", not {found['input']!r}"
    return f"'{key}': {problem}" if key else problem
