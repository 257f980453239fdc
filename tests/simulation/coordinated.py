"""Workloads for the two coordinators. Each internal topic has one partition here."""

from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import OFFSETS_TOPIC
from kcli.protocol.messages import add_partitions_to_txn as add
from kcli.protocol.messages import offset_commit, offset_fetch, txn_offset_commit
from kcli.protocol.messages.add_offsets_to_txn import AddOffsetsToTxnRequest
from kcli.protocol.messages.end_txn import EndTxnRequest
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest
from kcli.protocol.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol
from kcli.protocol.messages.sync_group import SyncGroupRequest
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC
from kcli_storage.records.batch import TRANSACTIONAL, read_header, restamp
from kcli_storage.records.codec import decode_records
from kcli_storage.records.markers import read_marker
from tests.simulation.clients import Workload

TRIES = 4


async def saved_offset(client, group, topic):
    """The group's settled offset for partition 0, once a coordinator gives it."""
    wanted = offset_fetch.OffsetFetchRequestTopic(name=topic, partition_indexes=[0])
    request = offset_fetch.OffsetFetchRequest(group_id=group, topics=[wanted], require_stable=True)
    while True:
        response = await client.ask_leader(OFFSETS_TOPIC, 0, request, 7)
        if response and not response.error_code and not response.topics[0].partitions[0].error_code:
            return response.topics[0].partitions[0].committed_offset
        await client.world.sleep(100)


class Member(Workload):
    """Joins a classic group, and commits ever larger offsets."""

    def __init__(self, client, topic):
        super().__init__(client)
        self._topic = topic
        self._id, self._generation = "", -1
        self._tried = self._acknowledged = -1
        self.saved = None

    async def run(self):
        while not self.is_stopping:
            if self._generation < 0:
                await self._join()
            else:
                await self._commit()
            await self.pause()

    async def inspect(self):
        self.saved = await saved_offset(self.client, "readers", self._topic)

    def verify(self, log_of):
        assert self._acknowledged <= self.saved <= self._tried, "a committed offset was lost"

    async def _ask(self, request, version):
        return await self.client.ask_leader(OFFSETS_TOPIC, 0, request, version)

    def _note(self, code):
        if code == ErrorCode.UNKNOWN_MEMBER_ID:
            self._id = ""
        if code and not ErrorCode(code).retriable:
            self._generation = -1

    async def _join(self):
        join = JoinGroupRequest(
            group_id="readers",
            member_id=self._id,
            session_timeout_ms=2000,
            rebalance_timeout_ms=400,
            protocol_type="sim",
            protocols=[JoinGroupRequestProtocol(name="sim")],
        )
        if joined := await self._ask(join, 5):
            self._id = joined.member_id or self._id
            self._note(joined.error_code)
        if joined and not joined.error_code:
            sync = SyncGroupRequest(
                group_id="readers", member_id=self._id, generation_id=joined.generation_id
            )
            if (synced := await self._ask(sync, 3)) and not synced.error_code:
                self._generation = joined.generation_id

    async def _commit(self):
        self._tried += 1
        partition = offset_commit.OffsetCommitRequestPartition(committed_offset=self._tried)
        request = offset_commit.OffsetCommitRequest(
            group_id="readers",
            member_id=self._id,
            generation_id_or_member_epoch=self._generation,
            topics=[
                offset_commit.OffsetCommitRequestTopic(name=self._topic, partitions=[partition])
            ],
        )
        beat = HeartbeatRequest(
            group_id="readers", member_id=self._id, generation_id=self._generation
        )
        if (response := await self._ask(request, 8)) is None:
            self._generation = -1  # Rejoining fences the commit that may still be on its way.
            self._id = ""
        elif code := response.topics[0].partitions[0].error_code:
            self._note(code)
        else:
            self._acknowledged = self._tried
            self.progress += 1
            if response := await self._ask(beat, 3):
                self._note(response.error_code)


class GaveUp(Exception):
    pass


class Transactor(Workload):
    """Writes its number to two partitions and a group's offset, all or nothing."""

    def __init__(self, client, topic):
        super().__init__(client)
        self._topic = topic
        self._is_v2 = client.random.random() < 0.5
        self._producer = None
        self._sequence = 0
        self._asked_to_commit, self._committed = set(), set()
        self.saved = None

    async def run(self):
        number = 0
        while not self.is_stopping:
            try:
                await self._start() if self._producer is None else await self._transact(number)
            except GaveUp:
                self._producer = None
            number += 1
            await self.pause()

    async def inspect(self):
        self.saved = await saved_offset(self.client, "copiers", self._topic)

    def verify(self, log_of):
        first, second = (_committed_numbers(log_of(self._topic, index)) for index in range(2))
        assert first == second == sorted(set(first)), "a transaction was split or doubled"
        assert self._committed <= set(first) <= self._asked_to_commit, "a transaction ended wrongly"
        assert self.saved == first[-1], "the offset disagrees with the records"

    async def _insist(self, send, code_of=lambda response: response.error_code):
        for _ in range(TRIES):
            if response := await send():
                if not (code := ErrorCode(code_of(response))):
                    return response
                if not code.retriable:
                    break
            await self.world.sleep(100)
        raise GaveUp

    def _coordinator(self, request, version):
        return lambda: self.client.ask_leader(TRANSACTIONS_TOPIC, 0, request, version)

    async def _start(self):
        request = InitProducerIdRequest(transactional_id="copier", transaction_timeout_ms=2500)
        response = await self._insist(self._coordinator(request, 4))
        self._producer = {
            "producer_id": response.producer_id,
            "producer_epoch": response.producer_epoch,
        }
        self._sequence = 0

    async def _transact(self, number):
        client, who = self.client, self._producer | {"transactional_id": "copier"}
        if not self._is_v2:
            await self._enlist(who)
        batch = client.batch_of(b"%d" % number, **self._producer, base_sequence=self._sequence)
        batch = restamp(
            batch, attributes=TRANSACTIONAL, max_timestamp=read_header(batch).max_timestamp
        )
        for index in range(2):
            await self._insist(
                lambda index=index: client.produce(
                    self._topic, index, batch, -1, "copier", 12 if self._is_v2 else 11
                )
            )
        self._sequence += 1
        partition = txn_offset_commit.TxnOffsetCommitRequestPartition(committed_offset=number)
        topic = txn_offset_commit.TxnOffsetCommitRequestTopic(
            name=self._topic, partitions=[partition]
        )
        commit = txn_offset_commit.TxnOffsetCommitRequest(group_id="copiers", topics=[topic], **who)
        await self._insist(
            lambda: client.ask_leader(OFFSETS_TOPIC, 0, commit, 5 if self._is_v2 else 4),
            lambda response: response.topics[0].partitions[0].error_code,
        )
        await self._end(number, who, is_commit=client.random.random() < 0.8)

    async def _enlist(self, who):
        request = add.AddPartitionsToTxnRequest(
            v3_and_below_topics=[add.AddPartitionsToTxnTopic(name=self._topic, partitions=[0, 1])],
            **{f"v3_and_below_{name}": value for name, value in who.items()},
        )
        await self._insist(
            self._coordinator(request, 3),
            lambda r: (
                r.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
            ),
        )
        await self._insist(self._coordinator(AddOffsetsToTxnRequest(group_id="copiers", **who), 3))

    async def _end(self, number, who, is_commit):
        if is_commit:
            self._asked_to_commit.add(number)
        request = EndTxnRequest(committed=is_commit, **who)
        ended = await self._insist(self._coordinator(request, 5 if self._is_v2 else 4))
        if is_commit:
            self._committed.add(number)
            self.progress += 1
        if self._is_v2:
            self._producer = {
                "producer_id": ended.producer_id,
                "producer_epoch": ended.producer_epoch,
            }
            self._sequence = 0


def _committed_numbers(log):
    """Read by the markers, and check that the log's own list of aborted transactions agrees."""
    committed, aborted, unfinished = [], [], {}
    for header, batch in log.batches(0):
        if header.is_control:
            records = unfinished.pop(header.producer_id, [])
            if read_marker(batch).committed:
                committed += [int(record.value) for record in records]
            elif records:
                aborted.append((header.producer_id, records[0].offset))
        elif header.is_transactional:
            unfinished.setdefault(header.producer_id, []).extend(decode_records(batch))
    assert not unfinished
    assert sorted(log.aborted(0, log.end_offset)) == sorted(aborted)
    return committed
