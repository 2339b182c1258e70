"""The retraining config: where things are, how strict to be, and `train`'s own options."""

from dataclasses import asdict, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.errors import InputError
from diabgpu.options import STRICT, ReadOptions, TrainOptions, parse
from diabgpu.recipe import read_toml
from diabgpu.records import digest

Share = Annotated[float, Field(ge=0, le=1)]
Factor = Annotated[float, Field(ge=1)]

_NO_USE = {
    "out": "versions are saved in the registry",
    "overwrite": "a version is never replaced",
    "split": "a hash of each patient decides who is held out, so that no version trains on them; "
    "list the column under 'drop'",
}


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Checks:
    """How far an extract may differ from the last good one."""

    fewer_rows: Share = 0.05
    more_set_aside: Share = 0.05
    more_missing: Share = 0.35
    prevalence_factor: Factor = 2.0


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Gates:
    """How far a challenger may fall short of the champion."""

    least_auc: Annotated[float, Field(ge=0.5, lt=1)] = 0.55
    auc_loss: Share = 0.01
    brier_factor: Factor = 1.05
    sensitivity_loss: Share = 0.03
    alert_factor: Factor = 1.25
    subgroup_auc_loss: Share = 0.02
    subgroup_sensitivity_loss: Share = 0.1


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Config(TrainOptions):
    """A whole config file."""

    data: Path
    registry: Path
    approval: Literal["auto", "manual"] = "auto"
    search_every: PositiveInt = 7
    drift: Annotated[float, Field(gt=0)] = 0.2
    """The effect size from which a change counts as drift."""
    checks: Checks = field(default_factory=Checks)
    gates: Gates = field(default_factory=Gates)

    def training(self, out: Path, is_search: bool) -> TrainOptions:
        """Return `train`'s options. The costly analyses run only beside a full search."""
        options = {option.name: getattr(self, option.name) for option in fields(TrainOptions)}
        options.update(out=out, analysis=self.analysis if is_search else ())
        return TrainOptions(**options)

    def reading(self) -> str:
        """Digest the options that decide what the columns are."""
        options = {option.name: getattr(self, option.name) for option in fields(ReadOptions)}
        del options["subgroup"]
        return digest(options | {"schema": self.schema and self.schema.read_bytes()})[:16]

    def judging(self) -> str:
        """Digest what, besides the recipe and the data, can change a night's outcome."""
        return digest((self.reading(), self.seed, self.subgroup, asdict(self.gates)))[:16]


def read_config(path: Path) -> Config:
    """Read a config. Its paths start from its own folder, since cron starts anywhere."""
    values: dict[str, Any] = {key.replace("-", "_"): v for key, v in read_toml(path).items()}
    for key, reason in _NO_USE.items():
        if key in values:
            raise InputError(f"{path}: remove '{key}'. In retraining, {reason}.")
    for key in ("data", "registry", "schema", "card", "tls", "recipe", "scheduler"):
        if isinstance(values.get(key), str):
            place = path.parent / Path(values[key]).expanduser()
            # A recipe may be a built-in name, and a scheduler an address.
            may_be_name = key in ("recipe", "scheduler") and place.suffix not in (".toml", ".json")
            if not may_be_name or place.is_file():
                values[key] = str(place)
    return parse(Config, values, str(path))
