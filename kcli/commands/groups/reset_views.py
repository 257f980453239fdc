"""`kafka-consumer-groups --reset-offsets`: what a plan prints.

`made` has the groups that an earlier attempt with the same id has already reset.
"""

from collections.abc import Iterable, Iterator, Mapping

from kcli.client.admin import AdminClient
from kcli.client.admin.groups import nearest_group_hint
from kcli.client.types import name_some
from kcli.commands.output.columns import Column, aligned
from kcli.commands.output.render import Renderer, note, warn
from kcli.commands.output.terminal import Styled, Table
from kcli.operations.groups import resets
from kcli.operations.groups.history import SavedReset
from kcli.operations.groups.resets import GroupReset, Move

_COLUMNS = (
    Column("GROUP", 15, grows=True),
    Column("TOPIC", 15, grows=True),
    Column("PARTITION", 10),
    Column("NEW-OFFSET"),
)
_ADJUSTMENTS = {
    resets.BEFORE_START: "the offset is before the start of {}, so the start is used",
    resets.PAST_END: "the offset is past the end of {}, so the end is used",
    resets.NO_LATER_RECORD: "no record is that late in {}, so the end is used",
    resets.NO_COMMIT: "nothing is committed in {}, so the end is used",
    resets.NOT_BACKWARD: "the move would skip records in {}, so --only-backward leaves it out",
}


def explain(
    admin: AdminClient, plan: list[GroupReset], made: Mapping[str, SavedReset], *, executed: bool
) -> None:
    for saved in made.values():
        note(f"Group {saved.group!r} has had the reset {saved.reset_id!r}, so it is left as it is.")
    for reset in plan:
        group, moves = f"group {reset.group!r}", reset.moves
        if not moves:
            warn(f"{group} has no committed offsets, so there is nothing to reset.")
        elif reset.is_new:
            guess = nearest_group_hint(admin.groups, reset.group) or ""
            note(f"Group {reset.group!r} is new: a reset creates it. {guess}".rstrip())
        for adjustment, sentence in _ADJUSTMENTS.items():
            if adjusted := [move.partition for move in moves if move.adjustment == adjustment]:
                warn(f"{group}: {sentence.format(name_some(adjusted))}.")
        if unread := sum(move.unread for move in moves):
            tense = "are" if unread > 1 else "is"
            skipped = f"{records(unread)} {tense if executed else 'would be'} skipped"
            warn(f"{group}: {skipped}, unread, in {unread_in(moves)}.")


def records(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"


def unread_in(moves: Iterable[Move]) -> str:
    worst_first = sorted((move for move in moves if move.unread), key=lambda move: -move.unread)
    return name_some(f"{move.partition} ({move.unread:,})" for move in worst_first)


def export(plan: list[GroupReset], made: Mapping[str, SavedReset], *, with_group: bool) -> None:
    from kcli.formats.reset_file import format_row

    rows = [row for row in _rows(_together(plan, made)) if row[3] is not None]
    lines = [format_row(*(row if with_group else row[1:])) for row in rows]
    Renderer("plain").show(plain=[*lines, ""], data=rows)


def show(
    out: Renderer,
    plan: list[GroupReset],
    made: Mapping[str, SavedReset],
    executed: bool,
    reset_id: str | None,
) -> None:
    plan = _together(plan, made)
    columns = ["TOPIC", "PARTITION", "OLD OFFSET", "NEW OFFSET", "RECORDS"]
    offsets = [
        {"group": reset.group, **move.partition._asdict()}
        | {"old_offset": move.old_offset, "new_offset": move.new_offset}
        | {"adjustment": move.adjustment, "replayed": move.replayed, "skipped": move.skipped}
        for reset in plan
        for move in reset.moves
    ]
    titles = [
        f"Earlier reset of group {r.group}" if r.group in made else _title(r, executed)
        for r in plan
    ]
    out.show(
        plain=["", *aligned(_COLUMNS, list(_rows(plan)))] if plan else [""],
        tables=[
            Table(columns, list(map(_table_row, reset.moves)), title)
            for reset, title in zip(plan, titles, strict=True)
        ],
        data={"executed": executed, "offsets": offsets}
        | ({"already_reset": sorted(made)} if reset_id else {}),
    )


def _together(plan: list[GroupReset], made: Mapping[str, SavedReset]) -> list[GroupReset]:
    """A retry prints what its first attempt did."""
    earlier = [
        GroupReset(group, False, list(map(Move, s.old, s.old.values(), s.new.values())))
        for group, s in made.items()
    ]
    return sorted(plan + earlier, key=lambda reset: reset.group)


def _rows(plan: list[GroupReset]) -> Iterator[tuple[str, str, int, int | None]]:
    for reset in plan:
        yield from ((reset.group, *move.partition, move.new_offset) for move in reset.moves)


def _title(reset: GroupReset, executed: bool) -> str:
    title = f"Reset group {reset.group}" if executed else f"Dry run for group {reset.group}"
    if all(move.replayed is None and not move.unread for move in reset.moves):
        return title
    replayed = sum(move.replayed or 0 for move in reset.moves)
    skipped = sum(move.unread for move in reset.moves)
    return f"{title}: {replayed:,} to replay, {skipped:,} to skip"


def _table_row(move: Move) -> list[object]:
    effect = None if move.replayed is None else Styled("unchanged", "dim")
    if move.replayed:
        effect = Styled(f"{move.replayed:,} replayed", "yellow")
    elif move.unread:
        effect = Styled(f"{move.unread:,} skipped", "red")
    return [*move.partition, move.old_offset, Styled(move.new_offset, "bold"), effect]
