"""`synth`: write the synthetic cohort at any size."""

from pathlib import Path

from diabgpu.data.synth import synth_batches
from diabgpu.data.write import check_suffix, write_batches
from diabgpu.errors import InputError
from diabgpu.store.atomic import atomic_file


def synth(
    n_rows: int,
    out: Path,
    seed: int = 0,
    *,
    ids: bool = False,
    dates: bool = False,
    overwrite: bool = False,
) -> None:
    """Write `n_rows` invented rows to the CSV or Parquet file `out`, in constant memory."""
    check_suffix(out)
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out or pass --overwrite.")
    with atomic_file(out) as draft:
        write_batches(synth_batches(n_rows, seed, ids=ids, dates=dates), draft)
