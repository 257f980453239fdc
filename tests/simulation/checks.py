"""What must hold at every moment, whatever the faults."""

from kcli_storage.errors import DamagedLogError
from tests.controller.raft.safety import RaftSafety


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
        self._raft = RaftSafety()
        self._checked = {}
        self.committed = {}  # For each partition, every batch that was under a high watermark.
        self._on_dead_disks = {}
        # Compaction rewrites batches below these offsets. The workloads check what they held.
        self._cleaned = {}

    def check(self):
        self.check_controllers()
        for process in self._cluster.brokers():
            for partition in process.broker.replicas:
                self._check_replica(process, partition)

    def check_controllers(self):
        for process in self._cluster.controllers():
            self._raft.check_voter(process.raft)
        self._raft.check_disks([disk.log for disk in self._cluster.raft_disks.values()])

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

    def _check_replica(self, process, partition):
        key = (partition.topic, partition.state.index)
        if partition.leadership:
            epoch = (key, partition.state.leader_epoch)
            leader = self._leaders.setdefault(epoch, process.node_id)
            assert leader == process.node_id, f"two leaders in {epoch}"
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
