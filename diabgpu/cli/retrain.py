"""`diabgpu retrain`."""

from pathlib import Path
from typing import Annotated

import typer


def retrain(
    config: Annotated[
        Path,
        typer.Argument(
            metavar="CONFIG", help="TOML with data, registry and any of train's options."
        ),
    ],
    accept: Annotated[
        bool, typer.Option("--accept", help="Vouch for an extract that fails its checks.")
    ] = False,
) -> None:
    """Check tonight's extract, train a challenger, and promote it if it passes the gates."""
    from diabgpu.nightly.history import name_shift, word_shift
    from diabgpu.progress import Progress
    from diabgpu.workflows.retrain import retrain as run

    decision = run(config, accept=accept, progress=Progress(quiet=False))
    for finding in (*decision.checks, *decision.gates):
        print(f"{finding.verdict:<13}{finding}")
    for shift in decision.drift:
        if shift.drifted:
            print(
                f"{'drift':<13}{name_shift(shift)}: effect {shift.effect:.2f}; {word_shift(shift)}"
            )
    print(*decision.notes, *decision.reasons, sep="\n")
