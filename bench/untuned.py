"""The enrichment protocol on tables of other shapes. The peer runs one fold for each core."""

import tempfile
from pathlib import Path

from bench.measure import write_results
from bench.protocol import side_by_side
from bench.tables import public, synthetic
from diabgpu.budget import thread_budget


def main(size: str, out: Path) -> None:
    n_rows = 100_000 if size == "full" else 10_000
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = [
            synthetic(folder, n_rows, jitter=True),
            synthetic(folder, n_rows, missing=0.2),
            synthetic(folder, n_rows // 4, n_columns=100),
            *(public("BRFSS", "hospital extract") if size == "full" else []),
        ]
        write_results("untuned", [side_by_side(s, thread_budget()) for s in sources], out)
