"""Tell the user how a job is going, on stderr, and time its stages."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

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
        self._drawn = self._terminal and not self.quiet
        self._display: Any = None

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
        with self._row(name, None) if self._drawn else nullcontext():
            yield
        elapsed = time.perf_counter() - start
        self.seconds[name] = self.seconds.get(name, 0.0) + elapsed
        if not self._terminal:
            self.say(f"{name}: took {elapsed:.2f} s")

    @contextmanager
    def bar(self, label: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
        """Count towards `total`, if it is known. Yields `advance(steps=1)`."""
        if self._drawn:
            with self._row(label, total, done) as advance:
                yield advance
            return

        logged = time.monotonic() if total is None else -float("inf")

        def log(steps: int = 1) -> None:
            nonlocal done, logged
            done += steps
            if done == total or time.monotonic() - logged > LOG_EVERY_SECONDS:
                logged = time.monotonic()
                self.say(f"{label}: {_count(done, total)}")

        log(0)
        yield log

    @contextmanager
    def _row(self, label: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
        """Show a moving line on the terminal. Rows that are open at once share one display."""
        with ExitStack() as stack:
            if self._display is None:
                self._display = stack.enter_context(_new_display())
                stack.callback(setattr, self, "_display", None)
            display = self._display
            row = display.add_task(label, total=total, count="")
            stack.callback(display.remove_task, row)

            def advance(steps: int = 1) -> None:
                nonlocal done
                done += steps
                display.update(row, completed=done, count=_count(done, total))

            advance(0)
            display.refresh()
            yield advance


def _count(done: int, total: int | None) -> str:
    if total is None:
        return f"{done:,}" if done else ""
    return f"{done:,} of {total:,}"


def _new_display() -> Any:
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[count]}"),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
