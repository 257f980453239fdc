"""A progress bar that appears only on a terminal, and only once the work proves long."""

import sys
import time
from typing import TYPE_CHECKING, Self

from kcli.commands.output.terminal import printable

if TYPE_CHECKING:
    import rich.progress

PATIENCE_S = 0.5


class ProgressBar:
    """Counts work on standard error, and leaves nothing behind. It is cheap while it is hidden.

        with ProgressBar("Sending", total=size, unit="bytes") as progress:
            progress.advance(len(block))

    With no `total` it shows a count. Pass `enabled=False` if data goes to the same terminal.
    """

    def __init__(
        self, label: str, *, total: int | None = None, unit: str = "", enabled: bool = True
    ) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._show_at = time.monotonic() + PATIENCE_S if enabled and sys.stderr.isatty() else None
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._show_at = None
        if self._bar is not None:
            self._bar.stop()

    def advance(self, amount: int = 1) -> None:
        self.update(self._done + amount)

    def update(self, done: int, *, total: int | None = None) -> None:
        """Say how much is done in all, and the total if it has changed."""
        self._done = done
        self._total = self._total if total is None else total
        if self._show_at is None or time.monotonic() < self._show_at:
            return
        if self._bar is None:
            self._bar = self._new_bar()
            self._bar.add_task(printable(self._label), total=self._total, count=self._count())
            self._bar.start()
        task = self._bar.task_ids[0]
        self._bar.update(task, completed=done, total=self._total, count=self._count())

    def _count(self) -> str:
        from rich.filesize import decimal

        amounts = [self._done] if self._total is None else [self._done, self._total]
        if self._unit == "bytes":
            return " of ".join(map(decimal, amounts))
        return f"{' of '.join(f'{amount:,}' for amount in amounts)} {self._unit}"

    def _new_bar(self) -> "rich.progress.Progress":
        from rich import progress
        from rich.console import Console

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}", markup=False),
            progress.TimeElapsedColumn() if self._total is None else progress.TimeRemainingColumn(),
            console=Console(stderr=True, markup=False, emoji=False, highlight=False),
            transient=True,
            redirect_stdout=False,
        )
