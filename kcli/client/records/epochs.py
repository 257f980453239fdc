"""The leader epochs of what a consumer has read, which show if a log was truncated (KIP-320)."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kcli.common.topic_partition import TopicPartition

UNKNOWN = -1
_MOST_SPANS = 64


class OffsetsWithEpochs(dict[TopicPartition, int]):
    """Offsets that know the leader epoch of the record before each, for their commit."""

    def __init__(self) -> None:
        super().__init__()
        # By offset too, since whoever has the dictionary may change it.
        self.epochs: dict[tuple[TopicPartition, int], int] = {}

    def put(self, partition: TopicPartition, offset: int, epoch: int) -> None:
        self[partition] = offset
        self.epochs[partition, offset] = epoch


def epoch_in(offsets: Mapping[TopicPartition, int], partition: TopicPartition) -> int:
    if isinstance(offsets, OffsetsWithEpochs):
        return offsets.epochs.get((partition, offsets[partition]), UNKNOWN)
    return UNKNOWN


def merged(commits: Iterable[Mapping[TopicPartition, int]]) -> OffsetsWithEpochs:
    """One commit with the effect of all these, in order."""
    result = OffsetsWithEpochs()
    for offsets in commits:
        for partition, offset in offsets.items():
            result.put(partition, offset, epoch_in(offsets, partition))
    return result


class _Span(NamedTuple):
    start: int
    end: int
    epoch: int


class EpochSpans:
    """The latest stretches of one partition's offsets whose epoch is known, in order."""

    __slots__ = ("_spans",)

    def __init__(self) -> None:
        self._spans: list[_Span] = []

    def note(self, start: int, end: int, epoch: int) -> None:
        """Take in what a fetch says. It replaces all that was known from `start` on."""
        spans = self._spans
        while spans and spans[-1].start >= start:
            spans.pop()
        if spans and spans[-1].end >= start:
            last = spans.pop()
            if last.epoch == epoch:
                start = last.start
            else:
                spans.append(last._replace(end=start))
        spans.append(_Span(start, end, epoch))
        del spans[:-_MOST_SPANS]

    def before(self, offset: int) -> int:
        """The epoch of the record before an offset."""
        for start, end, epoch in reversed(self._spans):
            if start < offset <= end:
                return epoch
        return UNKNOWN

    def divergence(self, epoch: int, end_offset: int) -> int:
        """Where we part at the latest from a log in which `epoch` ends at `end_offset`."""
        later = (span.start for span in self._spans if span.epoch > epoch >= 0)
        return min([end_offset, *later])
