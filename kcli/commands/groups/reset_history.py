"""`kafka-consumer-groups --history`."""

from collections.abc import Iterator
from datetime import UTC, datetime

from kcli.client.admin import AdminClient
from kcli.commands.groups.choice import GroupChoice
from kcli.commands.output.columns import Column, aligned
from kcli.commands.output.render import Renderer, note
from kcli.commands.output.terminal import Table
from kcli.common.errors import did_you_mean
from kcli.operations.groups.history import ResetHistory, SavedReset

_HEADINGS = ("GROUP", "NUMBER", "TIME", "TOPIC", "PARTITION", "OLD-OFFSET", "NEW-OFFSET")


def show_history(admin: AdminClient, out: Renderer, choice: GroupChoice) -> None:
    history = ResetHistory(admin)
    groups = choice.named or choice.among(history.groups())
    numbered = [pair for group in groups for pair in enumerate(history.of(group), 1)]
    columns = [*(Column(name, len(name), grows=True) for name in _HEADINGS), Column("HOW")]
    rows = [row for number, saved in numbered for row in _rows(number, saved)]
    out.show(
        plain=aligned(columns, rows) if rows else [],
        tables=[_table(number, saved, history) for number, saved in numbered],
        data=[_document(number, saved, history) for number, saved in numbered],
    )
    for group in sorted(set(choice.named) - {saved.group for _, saved in numbered}):
        guess = did_you_mean(group, history.groups()) or ""
        note(f"No reset of group {group!r} has been saved on this machine. {guess}".rstrip())
    if not groups:
        note("No reset has been saved on this machine.")
    elif numbered and out.mode == "table":
        note("\n--reset-offsets --undo [NUMBER|ID] --execute goes back to the old offsets.")


def _time(saved: SavedReset) -> str:
    return f"{datetime.fromtimestamp(saved.time_ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _how(saved: SavedReset) -> str:
    return saved.how if saved.reset_id is None else f"{saved.how} (id {saved.reset_id})"


def _document(number: int, saved: SavedReset, history: ResetHistory) -> dict[str, object]:
    fields = ("group", "time_ms", "how", "reset_id", "offsets")
    facts = {"number": number, "group_count": history.group_count(saved.stamp)}
    return facts | {name: getattr(saved, name) for name in fields}


def _rows(number: int, saved: SavedReset) -> Iterator[tuple[object, ...]]:
    for topic, partition, _, old, new, _ in saved.offsets:
        yield saved.group, number, _time(saved), topic, partition, old, new, _how(saved)


def _table(number: int, saved: SavedReset, history: ResetHistory) -> Table:
    others = history.group_count(saved.stamp) - 1
    whom = f"group {saved.group}" + (f" and {others} more" if others > 0 else "")
    return Table(
        ["TOPIC", "PARTITION", "OLD OFFSET", "NEW OFFSET"],
        [row[3:7] for row in _rows(number, saved)],
        title=f"{number}. {_time(saved)}, {whom}: {_how(saved)}",
    )
