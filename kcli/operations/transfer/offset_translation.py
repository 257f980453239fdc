"""Carry groups' offsets from a dump to the loaded topics, whose records have other offsets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kcli.client.admin import AdminClient
from kcli.client.copying.topics import warn
from kcli.client.offset_ranges import Offsets
from kcli.client.records.reported import ConsumerRecord
from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.operations.transfer.dump_file import DumpedCommit


class OffsetTranslation:
    """A group goes on at the first loaded record that it had not read, or else at the end."""

    def __init__(self, admin: AdminClient, commits: Sequence[DumpedCommit]) -> None:
        """`commits` name the target's topics. Raises KcliError if a group cannot be moved."""
        self._admin, self._groups = admin, sorted({commit.group for commit in commits})
        described = admin.groups.describe(self._groups) if commits else {}
        if active := [repr(group) for group, found in described.items() if found.is_active]:
            raise KcliError(
                f"The dump has offsets for groups that have members: {name_some(active)}.",
                hint="Stop their consumers, or load only the records with --no-groups.",
            )
        # The lowest offset is last.
        self._waiting: dict[TopicPartition, list[DumpedCommit]] = defaultdict(list)
        for commit in sorted(commits, key=lambda commit: -commit.offset):
            self._waiting[TopicPartition(commit.topic, commit.partition)].append(commit)
        self._translated: list[DumpedCommit] = []

    def spare_unread(self, starts: Offsets, ends: Offsets) -> None:
        """Leave a group where it is in a partition that already has records for it to read."""
        if not (filled := [p for p in self._waiting if starts[p] < ends[p]]):
            return
        offsets, left = self._admin.group_offsets.fetch(self._groups), defaultdict(list)
        for partition in filled:
            for commit in self._waiting.pop(partition):
                own = offsets[commit.group].get(partition)
                if own is not None and own.offset >= ends[partition]:
                    self._waiting[partition].append(commit)
                else:
                    left[commit.group].append(partition)
        for group, partitions in left.items():
            names = name_some(sorted(partitions))
            warn(f"Group {group!r} stays where it is in {names}, where it has records to read.")

    def follow(
        self, topic: str, records: list[ConsumerRecord], offsets: Mapping[int, list[int]]
    ) -> None:
        """Take records that were loaded, and the offsets that they got in each partition."""
        if not self._groups:
            return
        landings = {
            index: (iter(new), self._waiting[TopicPartition(topic, index)])
            for index, new in offsets.items()
        }
        for record in records:
            new, waiting = landings[record.partition]
            offset = next(new)
            while waiting and waiting[-1].offset <= record.offset:
                self._translated.append(waiting.pop()._replace(offset=offset))

    def commit(self, ends: Offsets) -> dict[str, list[str]]:
        """Return the groups that were moved, by topic."""
        at_end = [c._replace(offset=ends[p]) for p, rest in self._waiting.items() for c in rest]
        by_group: dict[str, dict[TopicPartition, DumpedCommit]] = defaultdict(dict)
        for commit in sorted([*self._translated, *at_end]):
            by_group[commit.group][TopicPartition(commit.topic, commit.partition)] = commit
        moved: dict[str, list[str]] = defaultdict(list)
        for group, commits in by_group.items():
            offsets = {partition: commit.offset for partition, commit in commits.items()}
            metadata = {partition: commit.metadata for partition, commit in commits.items()}
            try:
                self._admin.group_offsets.commit(group, offsets, metadata=metadata)
            except KcliError as error:
                message = f"Every record was loaded, but not every group's offsets. {error}"
                raise KcliError(message, hint=error.hint) from error
            for topic in {partition.topic for partition in commits}:
                moved[topic].append(group)
        return moved
