"""The figures of the performance tools."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

MEGABYTE = 1024 * 1024


class Latency(NamedTuple):
    avg_ms: float
    max_ms: float
    p50_ms: float
    p95_ms: float
    p99_ms: float
    p999_ms: float


class Latencies:
    """Counts latencies to three significant digits, so that a run of any length stays small."""

    def __init__(self) -> None:
        self.count = 0
        self._sum_ms = self._max_ms = 0.0
        self._counts: Counter[float] = Counter()

    def add(self, latency_ms: float, count: int = 1) -> None:
        self.count += count
        self._sum_ms += latency_ms * count
        self._max_ms = max(self._max_ms, latency_ms)
        self._counts[float(f"{latency_ms:.3g}")] += count

    def summary(self) -> Latency:
        ranks = (self._percentile(share) for share in (0.5, 0.95, 0.99, 0.999))
        return Latency(self._sum_ms / max(self.count, 1), self._max_ms, *ranks)

    def _percentile(self, share: float) -> float:
        left = int(self.count * share)
        for latency_ms, count in sorted(self._counts.items()):
            left -= count
            if left < 0:
                return min(latency_ms, self._max_ms)
        return 0.0


def per_second(amount: float, seconds: float) -> float:
    return amount / seconds if seconds > 0 else 0.0


def metric_lines(group: str, client_id: str, metrics: Mapping[str, float]) -> Iterator[str]:
    names = {f"{group}:{name}:{{client-id={client_id}}}": v for name, v in sorted(metrics.items())}
    width = max(map(len, names))
    yield ""
    yield f"{'Metric Name':{width}}   Value"
    for name, value in names.items():
        yield f"{name:{width}} : {value:.3f}"
