"""One simulated broker, with a test in the place of its controller and of the other brokers."""

from contextlib import closing
from unittest import mock

from kcli.common.pending import Pending
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import (
    ConfigRecord,
    PartitionRecord,
    Resource,
    TopicRecord,
    encode_records,
)
from kcli.protocol.internal.replica_fetch import (
    ReplicaFetchPartition,
    ReplicaFetchRequest,
    ReplicaFetchResponse,
    ReplicaPartitionData,
)
from kcli.protocol.schema import replace
from kcli_storage.records.codec import Record, encode_batch
from tests.simulation.cluster import Cluster
from tests.simulation.nodes import address_of
from tests.simulation.world import Process, World

TOPIC, TOPIC_ID = "orders", b"t" * 16
MOMENT_MS = 20


class LoneBroker:
    """It is broker 1. The partition's replicas are 1, 2 and 3, and its minimum ISR is 2."""

    def __init__(self, folder):
        self.world, self._sequence = World(0), 0
        cluster = Cluster(self.world, folder, 3, 1, {"min.insync.replicas": 2})
        self.process, self.close = cluster.processes[1], cluster.close
        self.image, self.replicas = self.process.broker.image, self.process.broker.replicas
        assert self.world.run(5000, lambda: len(self.image.brokers.live()) == 3)
        for node in (2, 3, *cluster.controller_ids):
            cluster.processes[node].pause()
        self.other = self.world.listening[address_of(2)] = OtherBroker(self.world, 2)
        state = PartitionRecord(topic_id=TOPIC_ID, replicas=[1, 2, 3], isr=[1, 2, 3], leader=1)
        self.replay(TopicRecord(name=TOPIC, id=TOPIC_ID), state)
        self.partition = self.replicas.local(TOPIC, 0)

    @property
    def proposed_isr(self):
        proposal = self.partition.leadership.proposal
        return proposal and [member.broker_id for member in proposal.isr]

    def replay(self, *records):
        delta = MetadataDelta()
        self.image.replay(encode_records(records), delta)
        self.replicas.reconcile(delta)
        self.world.run(MOMENT_MS)

    def change(self, **fields):
        state = self.partition.state
        self.replay(replace(state, partition_epoch=state.partition_epoch + 1, **fields))

    def configure(self, key, value):
        self.replay(ConfigRecord(resource=Resource.TOPIC, name=TOPIC, key=key, value=value))

    def append(self, count=1):
        """Append as leader with acks=all, and return what the last record waits for."""
        for _ in range(count):
            self.partition.append(self.batch(), needs_min_isr=True)
        return self.partition.settled(self.partition.log.end_offset, replicated=True)

    def batch(self, **producer):
        return encode_batch([Record(0, self.process.wall_ms(), None, b"value", ())], **producer)

    def ask(self, request, version=None):
        reply = self.process.serve(request, None, version)
        self.world.run(MOMENT_MS)
        return reply

    def fetch(self, follower, offset, last_epoch=-1, leader_epoch=None, **fields):
        """Fetch as a follower, and return the partitions of the response."""
        epoch = self.partition.state.leader_epoch if leader_epoch is None else leader_epoch
        wanted = ReplicaFetchPartition(
            topic_id=TOPIC_ID, leader_epoch=epoch, offset=offset, last_epoch=last_epoch
        )
        self._sequence += 1
        known = {"broker_epoch": self.image.brokers[follower].epoch, "sequence": self._sequence}
        request = ReplicaFetchRequest(broker_id=follower, partitions=[wanted], **known | fields)
        return self.replicas.fetch_for_follower(request).value.partitions


class OtherBroker(Process):
    """It holds each request until the test answers it."""

    def __init__(self, world, node_id):
        super().__init__(world, node_id)
        self.requests, self._replies = [], []

    @property
    def fetches(self):
        return [wanted for request in self.requests for wanted in request.partitions]

    def serve(self, request, session):
        self.requests.append(request)
        self._replies.append(Pending())
        return self._replies[-1]

    def respond(self, response):
        """Answer the latest request."""
        self._replies.pop().resolve(response)
        self.world.run(MOMENT_MS)

    def answer(self, wanted, **fields):
        asked = {"topic_id": TOPIC_ID, "leader_epoch": wanted.leader_epoch, "offset": wanted.offset}
        self.respond(ReplicaFetchResponse(partitions=[ReplicaPartitionData(**asked | fields)]))


def running(folder, kind=LoneBroker):
    """For a fixture to yield from."""
    with mock.patch("os.fsync", lambda fd: None), closing(kind(folder)) as broker:
        yield broker
