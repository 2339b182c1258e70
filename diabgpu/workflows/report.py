"""`report`: draw a finished run's page again."""

from pathlib import Path

from diabgpu.analysis.card import read_card
from diabgpu.report.page import write_report


def report(run: str | Path, card: str | Path | None = None) -> Path:
    """Redraw `run`/report.html from the run folder alone, and return its path.

    `card` is a TOML file with the authors' part of the model card.
    """
    return write_report(Path(run), read_card(Path(card) if card else None))
