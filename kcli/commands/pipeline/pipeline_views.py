"""How `kcli pipeline` shows a run's progress, a pipeline's status and its dead letters."""

import json
import shutil
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kcli.commands.output.render import Renderer, note, warn
from kcli.commands.output.terminal import Table, facts_table, printable
from kcli.commands.pipeline import query_views
from kcli.pipeline.runtime.progress import Rate, Totals, as_text, now_ms

if TYPE_CHECKING:
    from kcli.pipeline.runtime.status import PipelineStatus
    from kcli.pipeline.state.dead_letters import DeadLetter

_BUSY_S, _QUIET_S = 10, 60
_SHOWN_BYTES = 120


def counts(totals: Totals) -> str:
    return (
        f"{totals.rows_in:,} rows in, {totals.rows_out:,} out, "
        f"{totals.dead_letters:,} dead letter{'s' * (totals.dead_letters != 1)}, lag {totals.lag:,}"
    )


class ProgressLine:
    """On a terminal, one line that is rewritten in place. In a log, a line now and then."""

    def __init__(self, *, once: bool) -> None:
        self._once, self._rate = once, Rate()
        self._logged, self._logged_at = counts(Totals()), 0.0
        self.draw("Starting Spark...")

    def report(self, totals: Totals) -> None:
        line = f"{counts(totals)}, {self._rate.per_second(totals.rows_in):,.0f} rows/s"
        if sys.stderr.isatty():
            self.draw(line)
            return
        now = time.monotonic()
        self._logged_at = self._logged_at or now
        # What the last batch of `once` did is in the line that ends the run.
        is_midway = not self._once or (totals.rows_in and totals.lag)
        is_news = is_midway and counts(totals) != self._logged
        if now - self._logged_at >= (_BUSY_S if is_news else _QUIET_S):
            self._logged, self._logged_at = counts(totals), now
            note(f"{as_text(now_ms())} {line}")

    def warn(self, message: str) -> None:
        self.draw("")
        warn(message)

    def show(self, text: str) -> None:
        self.draw("")
        query_views.write(text + "\n")
        sys.stdout.flush()

    def draw(self, line: str) -> None:
        """The cursor rests at the line's start."""
        if sys.stderr.isatty():
            sys.stderr.write(f"\x1b[K{line[: shutil.get_terminal_size().columns - 1]}\r")
            sys.stderr.flush()


def show_status(out: Renderer, status: "PipelineStatus") -> None:
    error = status.last_error
    facts = [
        ("state", status.state),
        ("checkpoint", status.checkpoint),
        ("started", status.started),
        ("updated", status.updated),
        ("rows in", f"{status.rows_in:,} ({status.rows_in_per_second:,.1f} rows/s)"),
        ("rows out", f"{status.rows_out:,} ({status.rows_out_per_second:,.1f} rows/s)"),
        ("lag", "unknown" if status.lag is None else f"{status.lag:,}"),
        ("watermark", status.watermark),
        ("last error", error and f"{error['at']} {error['message']}"),
        ("dead letters", f"{status.dead_letters:,}"),
    ]
    reasons = [(count, reason) for reason, count in status.dead_letters_by_reason.items()]
    tables = [
        facts_table(facts),
        Table(("letters", "reason"), reasons, "Dead letters"),
        Table(("topic", "partition", "offset", "end", "lag"), status.partitions, "Partitions"),
    ]
    lines = [f"{label}: {value or '-'}" for label, value in facts]
    lines += [f"  {count:,}: {reason}" for count, reason in reasons]
    out.show(plain=map(printable, lines), data=status, tables=[t for t in tables if t.rows])
    if status.cluster_error:
        warn(f"The lag is not known: {status.cluster_error}")


def show_letters(out: Renderer, letters: Sequence["DeadLetter"]) -> None:
    """Piped, they are lines of JSON, as in their files."""
    from kcli.pipeline.state.dead_letters import as_fields

    data = [as_fields(letter) for letter in letters]
    rows = [(e.topic, e.partition, e.offset, e.reason, _beginning(e.value)) for e in letters]
    columns = ("topic", "partition", "offset", "reason", "value")
    table = Table(columns, rows, empty="There are no dead letters.")
    out.show(plain=map(json.dumps, data), data=data, tables=[table])


def _beginning(value: bytes | None) -> str | None:
    if value is None:
        return None
    return value[:_SHOWN_BYTES].decode(errors="backslashreplace") + "..." * (
        len(value) > _SHOWN_BYTES
    )
