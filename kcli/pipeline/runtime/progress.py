"""How far a run has come."""

import time
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime

_RATE_OVER_S = 10


@dataclass
class Totals:
    """The counts of one run. `late` rows came after their watermark, and are dead letters too."""

    rows_in: int = 0
    rows_out: int = 0
    dead_letters: int = 0
    late: int = 0
    lag: int = 0


class Rate:
    """How fast a count has grown of late."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, int]] = deque()

    def per_second(self, count: int) -> float:
        now, history = time.monotonic(), self._history
        history.append((now, count))
        while len(history) > 1 and now - history[1][0] >= _RATE_OVER_S:
            history.popleft()
        since, before = history[0]
        return (count - before) / max(1, now - since)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def as_text(time_ms: int) -> str:
    moment = datetime.fromtimestamp(time_ms // 1000, UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{time_ms % 1000:03}Z"
