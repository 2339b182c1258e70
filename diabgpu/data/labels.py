"""Find the target column, and tell its cases from its controls by what the labels mean."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from diabgpu.data import names
from diabgpu.data.infer import FEW_VALUES, Sample
from diabgpu.data.names import listed, says
from diabgpu.data.parse import NO, UNKNOWNS, YES, is_among, keys
from diabgpu.data.schema import Field, Schema
from diabgpu.errors import InputError

NO_LABEL = 2
_DISEASE = r"(type ?2 )?(diabetes( mellitus)?|diabetic|dm|t2dm?|diseased?)( type ?2)?"
_CASE = re.compile(rf"(tested |test )?({'|'.join(YES)})|(has |is )?{_DISEASE}|case|sick")
_CONTROL = re.compile(
    rf"(tested |test )?({'|'.join(NO)})|(no|non|not|without) ?{_DISEASE}"
    r"|control|healthy|normal"
)


def find_target(samples: Mapping[str, Sample]) -> tuple[str, str]:
    """Return the target among the columns that have no other role, and why it is the one."""
    for pattern in (names.TARGET, names.WEAK_TARGET):
        found = [
            name
            for name, sample in samples.items()
            if says(name, pattern) and len(_labels_of(sample)) <= FEW_VALUES
        ]
        if len(found) > 1:
            raise InputError(f"The target could be any of {listed(found)}. Name it with --target.")
        if found:
            return found[0], "its name says so"
    filled = [name for name, sample in samples.items() if sample.n_rows]
    if filled and len(labels := _labels_of(samples[filled[-1]])) > 1:
        meanings = {_meaning(label) for label in labels}
        if (len(labels) == 2 or meanings == {True, False}) and not says(filled[-1], names.SEX):
            return filled[-1], "it is the last column and has two values"
    raise InputError(
        "No target column was found: none has a name such as 'diabetes' or 'outcome' and a few "
        f"labels, and the last does not have two values. Name it with --target. The columns, last "
        f"first, are {listed(reversed(list(samples)), 30)}."
    )


def map_labels(
    field: Field, sample: Sample, positive: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the labels of cases and of controls. `positive` is what the user named, if any."""
    labels = _labels_of(sample, field.missing)
    if not labels:
        raise InputError(f"The target '{field.name}' is empty. Name another with --target.")
    found = f"The target '{field.name}' has the label{'s' * (len(labels) > 1)} {listed(labels)}"
    if positive:
        cases = _named(positive, labels)
        if not cases:
            raise InputError(f"{found}, but --positive is {listed(positive)}. Name one of them.")
    else:
        if len(labels) > FEW_VALUES:
            raise InputError(
                f"The target '{field.name}' has {len(labels):,} different values, not two labels. "
                "Name a yes/no column with --target, or the label of a case with --positive."
            )
        known = set(labels) == {"-1", "1"} or set(labels) == {"n", "p"}
        if not known and len(labels) > 1 and any(_meaning(label) is None for label in labels):
            raise InputError(
                f"{found}. Say which marks a case with --positive; the others are then controls."
            )
        cases = [label for label in labels if _meaning(label) or label == "p"]
    return tuple(cases), tuple(label for label in labels if label not in cases)


def read_labels(spellings: pl.Series, schema: Schema) -> np.ndarray:
    """Return 1, 0 or `NO_LABEL` for each spelling; and -1 for a label that the schema lacks."""
    text = keys(spellings)
    by_meaning = all(_meaning(label) for label in schema.positive)
    meanings = dict.fromkeys(schema.positive, 1) | dict.fromkeys(schema.negative, 0)
    for label in set(text.unique()) - set(meanings):
        meaning = _meaning(label) if by_meaning else None
        meanings[label] = -1 if meaning is None else int(meaning)
    labels = text.replace_strict(meanings, return_dtype=pl.Int8).to_numpy()
    missing = is_among(text, UNKNOWNS, schema[schema.target].missing)
    return np.where(missing, np.int8(NO_LABEL), labels)


def _labels_of(sample: Sample, markers: Sequence[str] = ()) -> list[str]:
    text = keys(sample.spellings).unique().sort()
    return text.filter(~is_among(text, UNKNOWNS, markers)).to_list()


def _named(positive: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return the labels that `positive` names: whole, as a list with commas, or as another yes."""
    wanted = keys(pl.Series(positive, dtype=pl.String)).to_list()
    if len(positive) == 1 and wanted[0] not in labels:
        wanted = keys(pl.Series(positive[0].split(","))).to_list()
    for synonyms in (YES, NO):
        if any(label in synonyms for label in wanted):
            wanted += synonyms
    if any(label not in labels and label not in YES + NO for label in wanted):
        return []
    return [label for label in labels if label in wanted]


def _meaning(label: str) -> bool | None:
    text = re.sub(r"(?<=\w)[-_]", " ", label)
    return True if _CASE.fullmatch(text) else False if _CONTROL.fullmatch(text) else None
