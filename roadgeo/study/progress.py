"""Messages and progress bars, in a terminal or a notebook."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")


class Reporter:
    """Prints users' text as text: no markup in it is interpreted."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._console = Console(stderr=True, quiet=quiet)
        self._bars = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal or self._console.is_jupyter,
        )

    def say(self, text: str) -> None:
        if not self._quiet:
            with suppress(BrokenPipeError):  # A reader that has left must not cost the run.
                print(text, flush=True)

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """Announce a step, and show that it is alive until it ends."""
        self.say(title)
        task = self._bars.add_task(title, total=None)
        if not self._bars.disable:
            self._bars.start()
        try:
            yield
        finally:
            self._bars.remove_task(task)
            if not self._bars.disable:
                self._bars.stop()

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        """The items, with a bar in a terminal and a line every ten seconds elsewhere."""
        task = self._bars.add_task(label, total=total)
        spoke = time.monotonic()
        try:
            for done, item in enumerate(items, start=1):
                yield item
                self._bars.advance(task)
                if self._bars.disable and time.monotonic() - spoke > 10:
                    spoke = time.monotonic()
                    self.say(f"  {label}: {done / total:.0%}")
        finally:
            self._bars.remove_task(task)
