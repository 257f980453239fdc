"""What a data directory last noted of each log, against which a start checks the logs."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from kcli_storage.directory.folder import parse_name
from kcli_storage.disk import read_if_present, write_durably
from kcli_storage.errors import DiskError
from kcli_storage.sealed import is_sealed, seal, unseal
from kcli_storage.state.bounds import CheckpointedOffsets, LogBounds

Key = tuple[str, int]


class DirectoryCheckpoint:
    """A text file with a line for each log."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._planned = self._written = 0
        self.saved: Mapping[Key, CheckpointedOffsets] = {}
        self.is_sealed = self.is_damaged = False
        data = read_if_present(path)
        try:
            parse = _parse if is_sealed(data) else _parse_version_1
            self.saved = dict(map(parse, unseal(data).decode().splitlines()))
            self.is_sealed = is_sealed(data)
        except ValueError:
            self.is_damaged = True

    def job(self, offsets: Mapping[Key, CheckpointedOffsets]) -> Callable[[], None]:
        """Return work for any thread that saves `offsets`, unless a later job has run."""
        self._planned += 1
        return partial(self._write, offsets, self._planned)

    def _write(self, offsets: Mapping[Key, CheckpointedOffsets], number: int) -> None:
        with self._lock:
            if number < self._written:
                return
            if offsets != self.saved or not self.is_sealed:
                text = "".join(_format(*line) for line in offsets.items())
                try:
                    write_durably(self._path, seal(text.encode()))
                except OSError as error:
                    raise DiskError("write", self._path, error) from error
            self.saved, self._written, self.is_sealed = offsets, number, True

    def close(self) -> None:
        """Wait for a job that is running, and void those that are not."""
        with self._lock:
            self._written = self._planned + 1


def _format(key: Key, offsets: CheckpointedOffsets) -> str:
    numbers = " ".join(map(str, (*offsets[1:-1], *offsets.bounds)))
    return f"{key[0]}-{key[1]} {offsets.topic_id.hex()} {numbers}\n"


def _parse(line: str) -> tuple[Key, CheckpointedOffsets]:
    name, topic_id, *numbers = line.rsplit(" ", 9)
    high_watermark, flushed, end, epoch, *bounds = map(int, numbers)
    offsets = CheckpointedOffsets(
        bytes.fromhex(topic_id), high_watermark, flushed, end, epoch, LogBounds(*bounds)
    )
    return _key(name), offsets


def _parse_version_1(line: str) -> tuple[Key, CheckpointedOffsets]:
    name, topic_id, high_watermark, flushed = line.rsplit(" ", 3)
    offsets = int(high_watermark), int(flushed)
    return _key(name), CheckpointedOffsets(bytes.fromhex(topic_id), *offsets, max(offsets))


def _key(name: str) -> Key:
    if key := parse_name(name):
        return key
    raise ValueError(f"{name!r} is not a partition")
