"""Clients that keep writing through the faults, and remember what was acknowledged."""

from kcli.common.pending import Pending, start
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages import produce
from kcli.protocol.messages.elect_leaders import ElectLeadersRequest
from kcli_storage.records.codec import Record, decode_records, encode_batch

PATIENCE_MS = 600


class Client:
    """It trusts any broker that believes it leads, deposed ones too."""

    def __init__(self, cluster):
        self.cluster, self.world, self.random = cluster, cluster.world, cluster.world.random

    async def ask_any(self, request, version=None):
        return await self._ask(
            [p for p in self.cluster.brokers() if p.is_serving], request, version
        )

    async def ask_leader(self, topic, index, request, version=None):
        leaders = [
            process
            for process in self.cluster.brokers()
            if process.is_serving
            and (state := process.broker.image.topics.partition(topic, index))
            and state.leader == process.node_id
        ]
        return await self._ask(leaders, request, version)

    async def _ask(self, candidates, request, version):
        """Return the response, or None if there is none in time."""
        reply = Pending()
        timer = self.world.after(PATIENCE_MS if candidates else 100, lambda: reply.resolve(None))
        if candidates:
            process = self.random.choice(candidates)
            process.call_later(
                self.world.latency(),
                lambda: process.serve(request, version=version).then(reply.resolve),
            )
        response = await reply
        timer.cancel()
        await self.world.sleep(1)  # Leave the broker's call stack.
        return response

    async def produce(self, topic, index, batch, acks, transactional_id=None, version=11):
        data = produce.PartitionProduceData(index=index, records=batch)
        request = produce.ProduceRequest(
            transactional_id=transactional_id,
            acks=acks,
            timeout_ms=PATIENCE_MS,
            topic_data=[produce.TopicProduceData(name=topic, partition_data=[data])],
        )
        response = await self.ask_leader(topic, index, request, version)
        return response and response.responses[0].partition_responses[0]

    async def elect_unclean(self):
        """What an operator does for partitions that have stopped."""
        return await self.ask_any(ElectLeadersRequest(election_type=1, topic_partitions=None))

    def batch_of(self, value, **producer):
        now = self.world.epoch_ms + self.world.now
        return encode_batch([Record(0, now, None, value, ())], **producer)


class Workload:
    """`progress` counts what it has had acknowledged."""

    def __init__(self, client):
        self.client, self.world = client, client.world
        self.progress = 0
        self.is_stopping = False

    def start(self):
        self.finished = start(self.run())

    async def inspect(self):
        """Ask the settled cluster whatever `verify` will need."""

    async def pause(self):
        await self.world.sleep(self.client.random.randint(1, 400))


class Writer(Workload):
    """An idempotent acks=all producer, with acks=1 writes between to make replicas diverge."""

    def __init__(self, client, topic, index):
        super().__init__(client)
        self._topic, self._index = topic, index
        self._acknowledged = []

    async def run(self):
        client = self.client
        while not self.is_stopping:
            value = b"kept-%d" % self.progress
            batch = client.batch_of(
                value, producer_id=7, producer_epoch=0, base_sequence=self.progress
            )
            start(client.produce(self._topic, self._index, client.batch_of(b"loose"), 1))
            result = await client.produce(self._topic, self._index, batch, -1)
            if result and not result.error_code:
                self._acknowledged.append((result.base_offset, value))
                self.progress += 1
            # A deposed leader has not seen the latest sequences. Real loss shows in `verify`.
            elif result and result.error_code != ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER:
                assert ErrorCode(result.error_code).retriable, result
            await self.pause()

    def verify(self, log_of):
        batches = log_of(self._topic, self._index).batches(0)
        records = [record for _, batch in batches for record in decode_records(batch)]
        kept = [(record.offset, record.value) for record in records if record.value != b"loose"]
        # The last write may have landed with no acknowledgement.
        assert kept[: self.progress] == self._acknowledged, "a record was lost, doubled or moved"
        assert len(kept) <= self.progress + 1, "a record was doubled"
