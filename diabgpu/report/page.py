"""Draw report.html from what a run folder holds. Nothing is fitted, scored or read elsewhere."""

from collections import defaultdict
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from diabgpu.analysis import card, saved, summary
from diabgpu.errors import InputError
from diabgpu.report import data_figures, model_figures, performance_figures, wording
from diabgpu.store.atomic import atomic_file
from diabgpu.store.run import METRICS

PAGE = "report.html"


def new_environment(*more_templates: Path) -> Environment:
    """Return a template engine that escapes all text, and knows the report's style and figures."""
    return Environment(
        loader=FileSystemLoader([*more_templates, Path(__file__).parent / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_report(run: Path, authors: dict[str, str] | None = None) -> Path:
    """Write the page. `authors` replaces the model card's text that was saved with the run."""
    if not (run / METRICS).is_file():
        raise InputError(f"No run at {run}. Give a folder that `train` or `evaluate` wrote.")
    metrics = saved.read_document(run / METRICS, summary.FORMAT, "candidates")
    tables = defaultdict(list, saved.load_tables(run))
    environment = new_environment()
    environment.globals |= {
        "run": metrics,
        "data": metrics["data"],
        "chosen": metrics["candidates"][metrics["selected"]],
        "tables": tables,
        "authors": authors or {row["topic"]: row["text"] for row in tables["authors"]},
        "card_sections": card.SECTIONS,
        "say": wording,
        "by": data_figures.by,
        "data_figures": data_figures,
        "performance_figures": performance_figures,
        "model_figures": model_figures,
    }
    with atomic_file(run / PAGE) as draft:
        draft.write_text(environment.get_template(PAGE).render(), encoding="utf-8")
    return run / PAGE
