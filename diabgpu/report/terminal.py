"""The closing table of a run, for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from diabgpu.report import wording
from diabgpu.report.wording import PerThousand, Summary, number

LOG_WIDTH = 120


def print_summary(summary: Summary) -> None:
    """Print the leaderboard and what it means, on stdout. Names are never read as markup."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    chosen = summary["candidates"][summary["selected"]]
    console.print(_leaderboard(summary))

    def say(text: str, style: str | None = None) -> None:
        console.print(text, style=style, soft_wrap=True)

    say(wording.headline(summary), "bold")
    for note in chosen["notes"]:
        say(note)
    for pair in wording.margins(summary):
        gap = wording.estimate(pair["auc_difference"], pair["auc_interval"], "+z.4f")
        say(f"{wording.verdict(pair)}: {gap}.")
    say(f"Patients are flagged at {wording.flag_rule(chosen)}.")
    say(str(PerThousand.of(chosen["confusion"])))
    if summary["data"]["diagnostic_labs"]:
        say(f"\n{wording.labs_note(summary)}")
    if command := summary["command_without_labs"]:
        say(f"To see performance without them:\n  {command}")
    for concern in summary["concerns"]:
        say(f"Concern: {concern}", "yellow")
    say(f"\n{wording.DISCLAIMER}", "dim")


def _leaderboard(summary: Summary) -> Table:
    metric = summary["validation"] and summary["validation"]["metric"]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Candidate", overflow="fold")
    headings = ["Test AUC\n(95% interval)", "Sens.", "Spec.", "PPV"]
    for heading in (
        [f"CV\n{wording.metric_in_prose(summary)}", *headings, "Fit s"] if metric else headings
    ):
        table.add_column(heading, justify="right", no_wrap=True)
    for name in (shown := wording.shortlist(summary)):
        candidate, is_chosen = summary["candidates"][name], name == summary["selected"]
        test = candidate["test"]
        cells = [wording.estimate(test["roc_auc"], candidate["test_interval"].get("roc_auc"))]
        cells += [number(test[key]) for key in ("sensitivity", "specificity", "precision")]
        if metric:
            cells = [
                number(candidate["cv"][metric], ".4f"),
                *cells,
                f"{candidate['fit_seconds']:.1f}",
            ]
        table.add_row(name + " *" * is_chosen, *cells, style="bold" if is_chosen else None)
    if n_others := len(summary["candidates"]) - len(shown):
        table.caption = f"{n_others} more are in metrics.json"
    return table
