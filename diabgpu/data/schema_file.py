"""The schema as a TOML file that a user edits and passes back."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator
from pydantic.dataclasses import dataclass

from diabgpu.data.schema import Kind, Role, Schema
from diabgpu.errors import InputError
from diabgpu.options import STRICT, parse
from diabgpu.recipe import read_toml

Spellings = Annotated[tuple[str, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]

_GUIDE = """\
# Edit this file and pass it back with --schema. What it omits is inferred; options override it.
#   positive     the labels that mark a case
#   role         feature, target, id, group, time, split or ignore
#   type         number, flag, category, date or text
#   missing      spellings that mean no value, besides blanks, NA and the like
#   zero         words that mean 0, such as "none" in a count
#   valid        [lowest, highest] possible value, or [] for no limits
#   decimal      "." or ","
#   unit         the unit that may follow a number, such as "mg/dl"
#   date_format  how a time column is written, such as "%d/%m/%Y"

"""


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ColumnSettings:
    """What the file says about one column. None leaves a setting to inference."""

    role: Role | None = None
    type: Kind | None = None
    missing: Spellings | None = None
    zero: Spellings | None = None
    valid: tuple[float, ...] | None = None
    decimal: Literal[".", ","] | None = None
    unit: str | None = None
    date_format: str | None = None

    @model_validator(mode="after")
    def _check_range(self) -> "ColumnSettings":
        if self.valid and (len(self.valid) != 2 or not self.valid[0] < self.valid[1]):
            raise ValueError("valid must be [lowest, highest], or []")
        return self

    def changes(self) -> dict[str, Any]:
        """Return the attributes of a `Field` that these settings replace, other than its role."""
        given: dict[str, Any] = {"kind": self.type, "missing": self.missing, "valid": self.valid}
        given |= {"zero": self.zero, "decimal": self.decimal, "date_format": self.date_format}
        changes = {key: value for key, value in given.items() if value is not None}
        if self.unit is not None:
            changes["unit"] = self.unit.lower()
        return changes | ({"valid": None} if self.valid == () else {})


@dataclass(frozen=True, kw_only=True, config=STRICT)
class SchemaFile:
    """The whole file."""

    format: Literal[1] = 1
    positive: Spellings = ()
    columns: dict[str, ColumnSettings] = field(default_factory=dict)


def read_schema_file(path: Path | None) -> SchemaFile:
    """Read and check the file at `path`; None gives one that says nothing."""
    if path is None:
        return SchemaFile()
    if not path.is_file():
        raise InputError(f"The schema {path} does not exist. `inspect --write-schema` writes one.")
    return parse(SchemaFile, read_toml(path), str(path))


def schema_text(schema: Schema) -> str:
    """Return the TOML that makes a table read as `schema` says."""
    import tomli_w

    columns: dict[str, dict[str, Any]] = {}
    for column in (whole for whole in schema.fields if not whole.part):
        entry: dict[str, Any] = {"role": column.role, "type": column.kind}
        if column.role in ("feature", "target"):
            entry["missing"] = column.missing
        if column.role == "feature" and column.kind == "number":
            entry["valid"] = column.valid or ()
            entry |= {"zero": column.zero} if column.zero else {}
            entry |= {"unit": column.unit} if column.unit else {}
        if column.date_format:
            entry["date_format"] = column.date_format
        columns[column.name] = entry
    return _GUIDE + tomli_w.dumps({"format": 1, "positive": schema.positive, "columns": columns})
