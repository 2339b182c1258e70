"""What a classifier is given: for each clinical column, a small table of derived columns."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from diabgpu.data.table import count_codes, look_up
from diabgpu.device import Array, namespace
from diabgpu.numerics.design import Block, batches


@dataclass(frozen=True)
class Feature(Block):
    """A block that knows which clinical column it came from."""

    source: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Features:
    """Blocks of equal length. Logistic regression reads the codes; the rest read `dense`."""

    blocks: tuple[Feature, ...]

    def __len__(self) -> int:
        return len(self.blocks[0].codes)

    @property
    def names(self) -> tuple[str, ...]:
        return distinct_names([name for block in self.blocks for name in block.names], self.sources)

    @property
    def sources(self) -> tuple[str, ...]:
        """The clinical column of each of `names`."""
        return tuple(block.source for block in self.blocks for _ in block.names)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(tuple(replace(block, codes=block.codes[rows]) for block in self.blocks))

    def by_source(self) -> list[Self]:
        """Split into the blocks of each clinical column, in order."""
        sources = dict.fromkeys(block.source for block in self.blocks)
        return [type(self)(tuple(b for b in self.blocks if b.source == s)) for s in sources]

    def distinct(self) -> tuple[Self, Array]:
        """Return the distinct rows of one clinical column's blocks, and each row's index there."""
        xp = namespace(joint := self.blocks[0].codes)
        for block in self.blocks[1:]:
            joint = joint.astype(xp.int64) * len(block.table) + block.codes
        used = count_codes(joint, math.prod(len(block.table) for block in self.blocks)) > 0
        rest, blocks = xp.flatnonzero(used), list[Feature]()
        places = look_up((xp.cumsum(used) - 1).astype(np.min_scalar_type(len(rest))), joint)
        for block in reversed(self.blocks):
            blocks.insert(0, replace(block, codes=rest % len(block.table)))
            rest = rest // len(block.table)
        return type(self)(tuple(blocks)), places

    def dense(self) -> Array:
        """Build the float32 matrix: (n_rows, n_names)."""
        xp = namespace(self.blocks[0].codes)
        tables = [block.table.astype(xp.float32) for block in self.blocks]
        edges = np.cumsum([0, *(table.shape[1] for table in tables)])
        matrix = xp.empty((len(self), int(edges[-1])), xp.float32)
        for rows in batches(0, len(self), xp):
            for index, (block, table) in enumerate(zip(self.blocks, tables, strict=True)):
                matrix[rows, edges[index] : edges[index + 1]] = look_up(table, block.codes[rows])
        return matrix


def distinct_names(names: Sequence[str], sources: Sequence[str]) -> tuple[str, ...]:
    """Tell a derived column, such as `bmi_missing`, from a clinical column of the same name."""
    uses = Counter(names)
    return tuple(
        name if uses[name] == 1 or name == source else f"{name} (from {source})"
        for name, source in zip(names, sources, strict=True)
    )
