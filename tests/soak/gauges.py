"""Samples the survivors' memory, descriptors and disk, and judges whether they level off."""

import contextlib
import re
import statistics
from pathlib import Path

from tests.soak.faults import SURVIVORS, status

# pathlib interns file names, so Python now and then moves its table of interned strings.
# The hole that this leaves in the heap comes and goes.
SPARE_TABLE_KIB = 408
# What each may gain from one stretch to the next: a share of itself, and an amount.
SLACK = {
    "memory, KiB": (0.02, 256 + SPARE_TABLE_KIB),
    "descriptors": (0.1, 4),
    "disk, KiB": (0.1, 256),
}
STRETCHES = 4


def disk_kib(folder):
    blocks = 0
    for path in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            blocks += path.stat().st_blocks + 2 * (disk_kib(path) if path.is_dir() else 0)
    return blocks // 2


class Gauges:
    """It reads /proc, so it needs Linux."""

    def __init__(self, cluster):
        pids = {node["id"]: node["pid"] for node in status(cluster)["nodes"]}
        self._places = {
            node: (Path(f"/proc/{pids[node]}"), cluster.folder / f"data-{node}")
            for node in SURVIVORS
        }
        self._samples = {(node, measure): [] for node in SURVIVORS for measure in SLACK}

    def sample(self):
        for node, (process, data) in self._places.items():
            memory = int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])
            readings = (memory, len(list((process / "fd").iterdir())), disk_kib(data))
            for measure, reading in zip(SLACK, readings, strict=True):
                self._samples[node, measure].append(reading)

    def medians(self):
        """For each node and measure, the median in each of a few equal stretches of time."""
        return {
            key: [
                statistics.median_low(
                    samples[len(samples) * at // STRETCHES : len(samples) * (at + 1) // STRETCHES]
                )
                for at in range(STRETCHES)
            ]
            for key, samples in self._samples.items()
        }

    def still_growing(self):
        """The first stretch is for warming up, so the last is held against the second."""
        return [
            (node, measure)
            for (node, measure), (_, settled, *_, last) in self.medians().items()
            if last > settled * (1 + SLACK[measure][0]) + SLACK[measure][1]
        ]
