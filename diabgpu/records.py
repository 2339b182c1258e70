"""Frozen records, and their pickle-free form: a JSON tree beside named arrays and byte strings.

A record's class and field names are part of the stored format. Renaming one that a saved model
holds needs a new format version and a migration.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")
Attachment = np.ndarray | bytes

_RECORDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that `encode` and `decode` know by name.

    Fields may hold JSON scalars, tuples, dicts with text keys, host arrays, bytes and records.
    """
    known = _RECORDS.setdefault(cls.__name__, cls)
    if known.__module__ != cls.__module__:
        raise TypeError(f"{known.__module__} already has a record named {cls.__name__}")
    return dataclasses.dataclass(frozen=True)(cls)


def encode(value: Any) -> tuple[Any, dict[str, Attachment]]:
    """Return the JSON tree of `value`, and the arrays and byte strings that the tree names."""
    attachments: dict[str, Attachment] = {}

    def visit(node: Any) -> Any:
        if dataclasses.is_dataclass(node):
            fields = {f.name: visit(getattr(node, f.name)) for f in dataclasses.fields(node)}
            return {"record": type(node).__name__, "fields": fields}
        if isinstance(node, np.ndarray | bytes):
            name = f"part{len(attachments)}"
            attachments[name] = node
            return {"attachment": name}
        if isinstance(node, Mapping):
            return {"items": {key: visit(item) for key, item in node.items()}}
        if isinstance(node, tuple | list):
            return [visit(item) for item in node]
        if isinstance(node, float | np.floating) and not np.isfinite(node):
            return {"float": str(node)}
        return node.item() if isinstance(node, np.generic) else node

    return visit(value), attachments


def decode(tree: Any, attachments: Mapping[str, Attachment]) -> Any:
    """Undo `encode`. Lists come back as tuples; only imported record classes can be built."""
    match tree:
        case {"record": name, "fields": fields}:
            return _RECORDS[name](**{k: decode(v, attachments) for k, v in fields.items()})
        case {"attachment": name}:
            return attachments[name]
        case {"items": items}:
            return {key: decode(item, attachments) for key, item in items.items()}
        case {"float": text}:
            return float(text)
        case list():
            return tuple(decode(item, attachments) for item in tree)
    return tree


def digest(value: Any) -> str:
    """Return the SHA-256 of anything that `encode` takes."""
    tree, attachments = encode(value)
    sha = hashlib.sha256(json.dumps(tree).encode())
    for part in attachments.values():
        if isinstance(part, bytes):
            sha.update(part)
        else:
            sha.update(f"{part.dtype}{part.shape}".encode())
            sha.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return sha.hexdigest()
