"""What each column is for and how its cells are read. It is saved with the model."""

from typing import Literal

from diabgpu.data.names import PATIENT_ID, says
from diabgpu.records import record

Role = Literal["feature", "target", "id", "group", "time", "split", "ignore"]
Kind = Literal["number", "flag", "category", "date", "text"]


@record
class Field:
    """One column of the user's table."""

    name: str
    role: Role = "feature"
    kind: Kind = "number"
    missing: tuple[str, ...] = ()
    """Spellings that mean no value in this column, besides the usual ones."""
    zero: tuple[str, ...] = ()
    """Words, such as `none` in a count, that mean 0."""
    valid: tuple[float, float] | None = None
    """A number outside this range cannot be a measurement."""
    decimal: str = "."
    unit: str = ""
    """The unit written after the numbers, as in `5.9 %`, if any."""
    date_format: str = ""
    reason: str = ""
    """Why the column has its role."""
    part: Literal["", "systolic", "diastolic"] = ""
    """A column of readings such as `120/80` gives two fields, each named for its part."""

    @property
    def source(self) -> str:
        """The column's name in the table."""
        return self.name.removesuffix(f" {self.part}") if self.part else self.name


@record
class Schema:
    """The columns in the order of the table, and the meaning of the labels."""

    fields: tuple[Field, ...]
    positive: tuple[str, ...]
    negative: tuple[str, ...]

    def __getitem__(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)

    def named(self, *roles: Role) -> tuple[str, ...]:
        """Return the names of the columns that have one of `roles`."""
        return tuple(field.name for field in self.fields if field.role in roles)

    @property
    def features(self) -> tuple[str, ...]:
        return self.named("feature")

    @property
    def target(self) -> str:
        return self.named("target")[0]

    @property
    def ids(self) -> tuple[str, ...]:
        """The columns that `predict` copies to its output."""
        return self.named("id", "group")

    @property
    def patient(self) -> str | None:
        """The column that best tells patients apart, if any does."""
        ids = sorted(self.named("id"), key=lambda name: not says(name, PATIENT_ID))
        return next(iter((*self.named("group"), *ids)), None)
