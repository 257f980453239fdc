"""A reset may create a group, but not one whose name is a slip for another in its topics."""

import re
from collections.abc import Collection, Sequence

from kcli.client.admin import AdminClient
from kcli.common.errors import KcliError
from kcli.operations.groups.resets import GroupReset

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]")
# Short words and numbers tell groups apart, as in billing-eu, billing-us and billing2.
_SHORTEST_WORD = 5


def slip_errors(
    admin: AdminClient, plan: Sequence[GroupReset], named: Collection[str]
) -> list[KcliError]:
    """`named` are the groups that the command spells out, so none of them was meant by another."""
    try:
        known = {group.group for group in admin.groups.find()}.difference(named)
    except KcliError:
        return []  # Another broker that is down need not stand in the way.
    errors = []
    for reset in (reset for reset in plan if reset.is_new):
        topics = {move.partition.topic for move in reset.moves}
        alike = sorted(group for group in known if is_slip(reset.group, group))
        for group, offsets in admin.group_offsets.fetch(alike).items():
            if any(partition.topic in topics for partition in offsets):
                hint = f"Did you mean {group}? To create {reset.group}, add --allow-new-group."
                errors.append(KcliError(f"Group {reset.group!r} does not exist.", hint=hint))
                break
    return errors


def is_slip(typed: str, name: str) -> bool:
    """Whether they differ only in case and punctuation, or by one stroke in a long word."""
    ours, theirs = ([word.lower() for word in _WORDS.findall(text)] for text in (typed, name))
    if "".join(ours) == "".join(theirs):
        return bool(ours)
    differing = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    if len(ours) != len(theirs) or len(differing) != 1:
        return False
    [(a, b)] = differing
    if max(len(a), len(b)) < _SHORTEST_WORD:
        return False
    while a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    while a[-1:] == b[-1:]:
        a, b = a[:-1], b[:-1]
    return max(len(a), len(b)) == 1 or (len(a) == 2 and a == b[::-1])
