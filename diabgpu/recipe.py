"""Recipes: a validation plan and named candidates, each a choice for every stage."""

import tomllib
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from diabgpu.errors import InputError
from diabgpu.options import STRICT, parse

BUILT_IN = Path(__file__).parent / "recipes"

Share = Annotated[float, Field(gt=0, lt=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
FoldCount = Annotated[int, Field(ge=2, le=100)]
ClusterCount = Annotated[int, Field(ge=2, le=100)]
RowLimit = Annotated[int, Field(ge=100)]
Setting = dict[str, Any]
"""A value for each of a classifier's parameters."""
_ALTERNATIVES = ({"threshold", "raw_threshold"}, {"keep", "share"})
"""Keys of one stage that stand in place of each other."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class NoSettings:
    """Of a selector or a classifier that has no parameter."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Validation:
    """How rows are split, and what chooses among settings and candidates."""

    test_share: Share = 0.25
    folds: FoldCount = 5
    repeats: PositiveInt = 3
    inner_folds: FoldCount | None = None
    """Nested CV: each fold is scored with the setting that a CV within its training rows chose."""
    metric: Literal["log_loss", "brier", "roc_auc", "pr_auc", "accuracy", "f1", "mcc"] = "log_loss"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Clean:
    """Imputation, outliers and scaling."""

    impute: Literal["median", "mean"] = "median"
    mark_missing: bool = False
    """Add a 0/1 column that says where a number was imputed."""
    outliers: Literal["keep", "drop", "replace"] = "keep"


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Select:
    """A selector of clinical columns, and how its runs are combined."""

    method: str
    settings: Setting = field(default_factory=dict)
    folds: Annotated[int, Field(ge=1, le=100)] = 5
    """The selector runs on the training rows of each fold; with 1, once on all rows."""
    keep: PositiveInt | None = None
    """Keep this many columns, rather than those that most runs chose."""
    share: Fraction | None = None
    """Or keep this share of them."""
    max_rows: RowLimit = 10_000


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Enrich:
    """Box-Cox, mixture memberships and KDE log-density of each continuous column."""

    max_components: Annotated[int, Field(ge=1, le=30)] = 10
    components: dict[str, Annotated[int, Field(ge=1, le=30)]] = field(default_factory=dict)
    """Columns whose number of components is fixed rather than chosen by BIC."""
    starts: PositiveInt = 3
    bandwidths: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.1, 0.2, 0.5, 1, 2)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Cluster:
    """K-means, whose cluster becomes a column."""

    clusters: ClusterCount | None = None
    """A fixed number, in place of the choice by silhouette and elbow."""
    max_clusters: ClusterCount = 8
    starts: PositiveInt = 3
    max_rows: RowLimit = 10_000


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Resample:
    """More training rows of the rarer class."""

    method: Literal["oversample", "smote"]
    ratio: Fraction = 1.0
    """The rarer class's rows afterwards, as a share of the other's."""
    neighbours: PositiveInt = 5
    max_rows: RowLimit = 10_000
    """The most rows among which one row's neighbours are sought."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Classify:
    """A classifier and the settings to try."""

    model: str = "logistic"
    grid: Setting | Annotated[tuple[Setting, ...], Field(min_length=1)] = ({},)
    """Each parameter's value, or list of values to cross; or a list of such grids."""
    draws: PositiveInt | None = None
    """Try only this many of the grid's fits, drawn at random."""
    keep: PositiveInt | None = None
    """Screen on the first folds, and finish the CV with only this many settings."""
    screen_rows: RowLimit | None = None
    """Screen on a sample of this many training rows."""
    max_rows: RowLimit | None = None
    """Fit on a sample of this many real rows, in place of the classifier's own limit."""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Decide:
    """How risks become flags."""

    threshold: str = "sensitivity=0.9"
    raw_threshold: Share | None = None
    """A cut on the classifier's own, uncalibrated probability, in place of `threshold`."""
    band: Literal["flip", "learned", "refer"] | None = None
    band_limits: tuple[Share, Share] = (0.4, 0.6)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Candidate:
    """A choice for each stage. A stage that is None is skipped."""

    clean: Clean = field(default_factory=Clean)
    select: Select | None = None
    enrich: Enrich | None = None
    cluster: Cluster | None = None
    resample: Resample | None = None
    classify: Classify = field(default_factory=Classify)
    decide: Decide = field(default_factory=Decide)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Recipe:
    """What one `train` compares."""

    name: str
    description: str = ""
    validation: Validation = field(default_factory=Validation)
    candidates: Annotated[dict[str, Candidate], Field(min_length=1)]

    def only(self, names: tuple[str, ...]) -> Self:
        """Keep the named candidates, or all of them if none is named."""
        if unknown := [name for name in names if name not in self.candidates]:
            raise InputError(
                f"Recipe '{self.name}' has no candidate '{unknown[0]}'. "
                f"It has: {', '.join(self.candidates)}."
            )
        kept = {name: c for name, c in self.candidates.items() if not names or name in names}
        return replace(self, candidates=kept)

    def with_threshold(self, goal: str | None) -> Self:
        """Give every candidate the threshold `goal`, if there is one."""
        if goal is None:
            return self
        candidates = {
            name: replace(c, decide=replace(c.decide, threshold=goal, raw_threshold=None))
            for name, c in self.candidates.items()
        }
        return replace(self, candidates=candidates)


def load_recipe(name_or_file: str | Path) -> Recipe:
    """Read a built-in recipe or a TOML file. Candidates inherit from its `[defaults]` table."""
    built_in = {file.stem: file for file in sorted(BUILT_IN.glob("*.toml"))}
    path = built_in.get(str(name_or_file), Path(name_or_file))
    if not path.is_file():
        raise InputError(f"No recipe '{path}'. Give a TOML file or one of: {', '.join(built_in)}.")
    values = read_toml(path)
    if not isinstance(defaults := values.pop("defaults", {}), dict):
        raise InputError(f"Recipe {path.name}: 'defaults' must be a table of stages.")
    if isinstance(candidates := values.get("candidates"), dict):
        values["candidates"] = {}
        for arm, own in candidates.items():
            for name, candidate in _each_model(arm, _inherit(defaults, own)):
                if name in values["candidates"]:
                    raise InputError(f"Recipe {path.name} has two candidates '{name}'. Rename one.")
                values["candidates"][name] = candidate
    return parse(Recipe, {"name": path.stem, **values}, f"Recipe {path.name}")


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, with or without the byte-order mark that Windows editors add."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _inherit(defaults: dict[str, Any], own: Any) -> Any:
    """Lay a candidate over the defaults. TOML has no null, so `false` skips a stage."""
    if not isinstance(own, dict):
        return own
    stages = defaults | {name: _inherit_keys(defaults.get(name), own[name]) for name in own}
    return {name: None if stage is False else stage for name, stage in stages.items()}


def _inherit_keys(defaults: Any, own: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(own, dict)):
        return own
    displaced = {key for keys in _ALTERNATIVES if keys & own.keys() for key in keys}
    return {key: value for key, value in defaults.items() if key not in displaced} | own


def _each_model(name: str, candidate: Any) -> list[tuple[str, Any]]:
    """A list of models stands for one candidate each, named `name-model`."""
    match candidate:
        case {"classify": {"model": [_, *_] as models} as classify}:
            return [
                (f"{name}-{model}", candidate | {"classify": classify | {"model": model}})
                for model in models
            ]
    return [(name, candidate)]
