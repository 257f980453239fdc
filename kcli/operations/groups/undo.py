"""Choosing the saved resets that an undo takes back. A reset of several groups goes as one."""

from collections.abc import Collection
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.types import name_some
from kcli.common.errors import KcliError, did_you_mean
from kcli.operations.groups.history import ResetHistory, SavedReset


class UndoChoice(NamedTuple):
    """Parts of resets, by group. The `carried` groups were not asked for, and come with them."""

    saved: dict[str, SavedReset]
    carried: list[str]


def choose(
    admin: AdminClient, groups: Collection[str], which: int | str | None, own_id: str | None = None
) -> UndoChoice:
    """For each group, its latest reset, or the one with that number or id.

    `own_id` is the undo's own, so that a retry of it chooses as its first attempt did.
    """
    history = ResetHistory(admin)
    saved = {group: _find(history, group, which, own_id) for group in groups}
    return _with_other_parts(admin, history, saved, own_id)


def choose_among(
    admin: AdminClient, groups: Collection[str], reset_id: str | None, own_id: str | None = None
) -> UndoChoice:
    """The resets of any of these groups that have this id, or else the one latest reset."""
    history = ResetHistory(admin)
    if reset_id is not None:
        found = [saved for group in groups if (saved := history.named(group, reset_id))]
        if not found:
            raise _no_such_id(history, groups, reset_id, "")
        return _with_other_parts(admin, history, {s.group: s for s in found}, own_id)
    found = [saved for group in groups if (saved := _latest(history, group, own_id))]
    if not found:
        raise KcliError("Cannot undo a reset: the history has none of those groups.")
    last = max(found, key=lambda saved: saved.stamp)
    if last.whom is None:
        raise KcliError(
            f"The latest reset, of group {last.group!r}, was saved with no list of its groups.",
            hint="Name each of them with --group.",
        )
    parts = {saved.group: saved for saved in found if saved.stamp == last.stamp}
    return _with_other_parts(admin, history, parts, own_id)


def choose_exactly(
    admin: AdminClient, groups: Collection[str], number: int
) -> dict[str, SavedReset]:
    """For a caller that can move no group but these."""
    history = ResetHistory(admin)
    saved = {group: history.get(group, number) for group in groups}
    if others := _other_parts(history, saved):
        raise KcliError(
            f"That reset also moved {name_some(others)}, and is undone as one.",
            hint="Use kafka-consumer-groups --reset-offsets --undo, with --group for each.",
        )
    return saved


def _latest(history: ResetHistory, group: str, own_id: str | None) -> SavedReset | None:
    return next((s for s in history.latest_first(group) if not _is_own(s, own_id)), None)


def _is_own(saved: SavedReset, own_id: str | None) -> bool:
    return own_id is not None and saved.reset_id == own_id


def _find(
    history: ResetHistory, group: str, which: int | str | None, own_id: str | None
) -> SavedReset:
    if isinstance(which, str):
        if saved := history.named(group, which):
            return saved
        raise _no_such_id(history, [group], which, f" of group {group!r}")
    is_retry = own_id is not None and history.named(group, own_id) is not None
    try:
        saved = history.get(group, (which or 1) + is_retry)
    except KcliError as error:
        if not history.last_stamp([group]):
            error.hint = did_you_mean(group, history.groups()) or error.hint
        raise
    if which is None and saved.carried_from is not None:
        # A script that undoes a reset group by group must not redo it with its second step.
        return next((s for s in history.of(group) if s.stamp == saved.carried_from), saved)
    return saved


def _no_such_id(
    history: ResetHistory, groups: Collection[str], reset_id: str, whose: str
) -> KcliError:
    known = {saved.reset_id for group in groups for saved in history.of(group) if saved.reset_id}
    hint = did_you_mean(reset_id, known) or "--history lists the resets made from this machine."
    return KcliError(f"The history has no reset{whose} with the id {reset_id!r}.", hint=hint)


def _other_parts(history: ResetHistory, saved: dict[str, SavedReset]) -> dict[str, SavedReset]:
    parts = dict(saved)
    for stamp in {part.stamp for part in saved.values()}:
        for part in history.parts(stamp):
            if parts.setdefault(part.group, part).stamp != stamp:
                raise KcliError(
                    f"That would undo two different resets of group {part.group!r} at once.",
                    hint="Undo one at a time. --history lists them.",
                )
    return {group: parts[group] for group in sorted(parts.keys() - saved.keys())}


def _with_other_parts(
    admin: AdminClient, history: ResetHistory, saved: dict[str, SavedReset], own_id: str | None
) -> UndoChoice:
    """A group that was not asked for is moved only if that throws none of its progress away."""
    others = _other_parts(history, saved)
    fetched = admin.group_offsets.fetch(list(others)) if others else {}
    moved = []
    for group, part in others.items():
        now = {p: fetched[group][p].offset if p in fetched[group] else None for p in part.new}
        if now not in (part.new, part.old) and not (own_id and history.named(group, own_id)):
            moved.append(group)
    if moved:
        raise KcliError(
            f"That reset is undone as one, and it also covered {name_some(moved)}, "
            "whose offsets have moved since.",
            hint="To take those back too, name each with --group.",
        )
    return UndoChoice(saved | others, list(others))
