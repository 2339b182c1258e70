"""Tell the user how a job is going, on stderr, and time its stages."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_EVERY_SECONDS = 10


class Progress:
    """Messages and bars on a terminal; plain timestamped lines in a log.

    By default it speaks only on a terminal, so that a library call stays silent.
    """

    def __init__(self, quiet: bool | None = None) -> None:
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        self.quiet = not self._terminal if quiet is None else quiet
        self.seconds: dict[str, float] = {}
        """The time spent so far in each stage."""

    def say(self, text: str) -> None:
        """Show `text` as it is: it is never read as markup."""
        if not self.quiet:
            stamp = "" if self._terminal else time.strftime("%Y-%m-%d %H:%M:%S ")
            lines = (stamp + line for line in text.splitlines())
            print(*lines, sep="\n", file=sys.stderr, flush=True)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage. A stage that is entered again adds to its time."""
        start = time.perf_counter()
        yield
        elapsed = time.perf_counter() - start
        self.seconds[name] = self.seconds.get(name, 0.0) + elapsed
        if not self._terminal:
            self.say(f"{name}: took {elapsed:.2f} s")

    @contextmanager
    def bar(self, label: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
        """Count towards `total`, if it is known. Yields `advance(steps=1)`."""
        if self._terminal and not self.quiet:
            with _terminal_bar(label, total, done) as advance:
                yield advance
            return

        logged = -float("inf")

        def log(steps: int = 1) -> None:
            nonlocal done, logged
            done += steps
            if done == total or time.monotonic() - logged > LOG_EVERY_SECONDS:
                logged = time.monotonic()
                self.say(f"{label}: {done:,}" + ("" if total is None else f" of {total:,}"))

        log(0)
        yield log


@contextmanager
def _terminal_bar(label: str, total: int | None, done: int) -> Iterator[Callable[..., None]]:
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda steps=1: bar.advance(task, steps)
