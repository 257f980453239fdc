"""What must hold at every moment, whatever the faults."""

from kcli.controller.raft.core import Role
from kcli_storage.errors import DamagedLogError


def batches_of(log, start=0):
    """What identifies each batch, by its first offset. A log that turns out damaged has none."""
    try:
        return {
            header.base_offset: (header.end_offset, header.leader_epoch, header.crc)
            for header, _ in log.batches(max(start, log.start_offset))
        }
    except DamagedLogError:
        return {}


class Checker:
    def __init__(self, cluster):
        self._cluster = cluster
        self._leaders = {}
        self._metadata = {}
        self._checked = {}
        self.committed = {}  # For each partition, every batch that was under a high watermark.
        self._on_dead_disks = {}
        # Compaction rewrites batches below these offsets. The workloads check what they held.
        self._cleaned = {}

    def check(self):
        for process in self._cluster.controllers():
            self._check_controller(process)
        for process in self._cluster.brokers():
            for partition in process.broker.replicas:
                self._check_replica(process, partition)

    def check_kept(self, key, log):
        kept, cleaned = batches_of(log), self._cleaned.get(key, 0)
        for offset, batch in self.committed[key].items():
            assert offset < cleaned or kept.get(offset) == batch, f"{key} lost a batch"

    def note_disk(self, process):
        """Call it just before a broker dies."""
        self._on_dead_disks[process.node_id] = self._disk_of(process)

    def can_lose(self, process, key):
        """Whether another disk has all that was committed. Losing the last copy is nobody's bug."""
        wanted = self.committed.get(key, {}).items()
        for node in self._cluster.broker_ids:
            other = self._cluster.processes[node]
            disk = self._disk_of(other) if other.is_alive else self._on_dead_disks.get(node, {})
            if other is not process and wanted <= disk.get(key, {}).items():
                return True
        return False

    def forget_disk(self, process):
        self._on_dead_disks[process.node_id] = {}

    def forget_log(self, process, key):
        self._on_dead_disks[process.node_id].pop(key, None)

    def _disk_of(self, process):
        return {key: batches_of(log) for key, log in process.directory.logs.items()}

    def _one_leader(self, epoch, leader):
        assert self._leaders.setdefault(epoch, leader) == leader, f"two leaders in {epoch}"

    def _check_controller(self, process):
        raft = process.node.quorum.raft
        if raft.role is Role.LEADER:
            self._one_leader(("controller", raft.log.term), raft.id)
        after = max(self._checked.get(process, 0), raft.log.snapshot.index)
        for index, entry in enumerate(raft.log.between(after, raft.commit), after + 1):
            assert self._metadata.setdefault(index, entry) == entry, f"metadata differs at {index}"
        self._checked[process] = raft.commit

    def _check_replica(self, process, partition):
        key = (partition.topic, partition.state.index)
        if partition.leadership:
            self._one_leader((key, partition.state.leader_epoch), process.node_id)
        cleaned = max(self._cleaned.get(key, 0), partition.log.bounds.cleaned_offset)
        self._cleaned[key], checked = cleaned, self._checked.get(partition, 0)
        assert partition.high_watermark >= checked, f"{partition} cut below its high watermark"
        if partition.high_watermark > checked:
            committed = self.committed.setdefault(key, {})
            for offset, batch in batches_of(partition.log, checked).items():
                if cleaned <= offset < partition.high_watermark:
                    assert committed.setdefault(offset, batch) == batch, (
                        f"{partition} on broker {process.node_id} differs at offset {offset}"
                    )
            self._checked[partition] = partition.high_watermark
