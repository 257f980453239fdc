"""Keeps the rejected rows of a query with state, whose records cannot go through it again.

A row is held until its key gets a newer one, or a retry sends it. A batch that changes what is
held leaves a file, and starts from that of an earlier batch, so its replay does the same.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from kcli.pipeline.state.checkpoint import Checkpoint

_FOLDER = "spark/held"


class HeldRow(NamedTuple):
    """`fields` are the row as its sink takes it, with a key that was made of `key_columns`."""

    key_columns: list[str]
    fields: Sequence[Any]


class HeldRows:
    """`before` has, by key, those that were held when batch `number` began."""

    def __init__(self, checkpoint: Checkpoint, number: int) -> None:
        self._folder, self._number = checkpoint.folder, number
        self._batches = [int(name) for name in self._folder.names(_FOLDER) if name.isdigit()]
        self._base = max((batch for batch in self._batches if batch < number), default=-1)
        text = self._folder.read(f"{_FOLDER}/{self._base}") if self._base >= 0 else None
        self.before = {key: HeldRow(*row) for key, row in json.loads(text or "{}").items()}

    def keep(self, rows: dict[str, HeldRow]) -> None:
        for batch in set(self._batches) - {self._base}:
            self._folder.delete(f"{_FOLDER}/{batch}")
        if rows != self.before:
            self._folder.write(f"{_FOLDER}/{self._number}", json.dumps(rows))
