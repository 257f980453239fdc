"""What has been copied from one topic to another, kept in a file on this machine."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kcli.client.copying.writer import Numbering
from kcli.client.offset_ranges import Window
from kcli.common.errors import KcliError
from kcli.common.files import lock_file, state_folder
from kcli_storage.disk import write_durably

# Version 1 lacks `new`, `restamped` and `numbering`. The file calls `in_flight` "doubts".
_FORMAT = 2


class Pass(NamedTuple):
    """Every record in `window`, below the offset in `ends` for its partition, has been copied."""

    window: Window
    ends: dict[int, int]

    def has(self, partition: int, offset: int, timestamp: int) -> bool:
        return offset < self.ends.get(partition, 0) and self.window.has(timestamp)

    def starts_by(self, window: Window) -> bool:
        ours, theirs = self.window.from_ms, window.from_ms
        return ours is None or (theirs is not None and ours <= theirs)

    def lasts_through(self, window: Window) -> bool:
        ours, theirs = self.window.until_ms, window.until_ms
        return ours is None or (theirs is not None and ours >= theirs)

    def includes(self, other: "Pass") -> bool:
        is_further = all(self.ends.get(p, 0) >= end for p, end in other.ends.items())
        return is_further and self.starts_by(other.window) and self.lasts_through(other.window)


class InFlight(NamedTuple):
    """The last pass was sending from its end up to `until`, to `target_start` or later.

    `numbering` is that of the first of those records.
    """

    until: int
    target_start: int
    numbering: Numbering | None


class CopyProgress:
    """Holds a lock until it is closed, so that two copies to one topic cannot run at once."""

    def __init__(self, target_name: str, identity: Sequence[str | None]) -> None:
        """`identity` tells the two topics from all others, past or future."""
        self.passes: list[Pass] = []
        self.in_flight: dict[int, InFlight] = {}
        self.interrupted = False
        # The copy created the target, and has yet to finish once.
        self.is_new = False
        # The records in flight may have been sent with new timestamps.
        self.restamped = False
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        self.path = Path(state_folder("copies"), f"{target_name[:80]}-{digest}.json")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = lock_file(self.path.with_suffix(".lock"), timeout_s=0)
        except BlockingIOError:
            raise KcliError(f"Another copy to topic {target_name!r} is running.") from None
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            self._load()
        except KcliError:
            self.close()
            raise

    def close(self) -> None:
        self._lock.close()

    def start_anew(self) -> None:
        self.passes, self.in_flight, self.interrupted, self.is_new = [], {}, False, True
        self.save()

    def begin(self, latest: Pass) -> None:
        self.passes = [*(p for p in self.passes if not latest.includes(p)), latest]
        self.interrupted = True

    def save(self) -> None:
        document = {
            "version": _FORMAT,
            "interrupted": self.interrupted,
            "new": self.is_new,
            "restamped": self.restamped,
            "passes": [p.window._asdict() | {"ends": p.ends} for p in self.passes],
            "doubts": {partition: flight._asdict() for partition, flight in self.in_flight.items()},
        }
        try:
            write_durably(self.path, f"{json.dumps(document)}\n".encode())
        except OSError as error:
            raise self._unwritable(error) from error

    def _load(self) -> None:
        try:
            document = json.loads(self.path.read_bytes())
            if document["version"] not in (1, _FORMAT):
                raise ValueError(f"it has version {document['version']!r}")
            self.interrupted = document["interrupted"]
            self.is_new, self.restamped = bool(document.get("new")), bool(document.get("restamped"))
            for partition, flight in document["doubts"].items():
                numbering = Numbering(*flight["numbering"]) if flight.get("numbering") else None
                self.in_flight[int(partition)] = InFlight(
                    flight["until"], flight["target_start"], numbering
                )
            for entry in document["passes"]:
                ends = {int(partition): int(end) for partition, end in entry["ends"].items()}
                self.passes.append(Pass(Window(entry["from_ms"], entry["until_ms"]), ends))
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            message = f"Cannot read the progress of an earlier copy, in {self.path}: {error}."
            raise KcliError(message, hint="Delete the target topic, and copy again.") from error

    def _unwritable(self, error: OSError) -> KcliError:
        return KcliError(
            f"Cannot keep the copy's progress in {self.path.parent}: {error.strerror}.",
            hint="Set XDG_STATE_HOME to a folder that you can write to.",
        )
