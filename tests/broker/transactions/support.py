"""A transactional producer that speaks over raw sockets, one request at a time."""

import collections

from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import CONTROL, altered, batch, header_of, records, split
from tests.support.wire.broker import LATEST, Broker, new_name, produce_fields, produced

TRANSACTIONAL = 0x10
READ_COMMITTED = 1
PASSING = (
    ErrorCode.concurrent_transactions,
    ErrorCode.coordinator_load_in_progress,
    ErrorCode.coordinator_not_available,
    ErrorCode.not_coordinator,
    ErrorCode.not_enough_replicas,
)


def patiently(call, error_of=lambda response: response.error_code):
    """Repeat a call while its error is one that every client retries."""
    return wait_for(lambda: error_of(result := call()) not in PASSING and [result])[0]


def settled(call):
    return patiently(call, lambda error: error)


class Session:
    """With `v2` it speaks transaction version 2."""

    def __init__(self, broker, name=None, *, v2=False):
        self.broker, self.name, self.v2 = broker, name or new_name(), v2
        self.id = self.epoch = -1
        self.sequences = collections.Counter()

    @property
    def identity(self):
        return {
            "transactional_id": self.name,
            "producer_id": self.id,
            "producer_epoch": self.epoch,
        }

    def coordinator(self):
        return patiently(lambda: self.broker.call("find_coordinator", 3, key=self.name, key_type=1))

    def call(self, api, version=None, **fields):
        found = self.coordinator()
        with Broker(f"{found.host}:{found.port}") as link:
            return link.call(api, version, **self.identity | fields)

    def try_init(self, timeout=60, version=4, **fields):
        return patiently(
            lambda: self.call("init_producer_id", version, transaction_timeout=timeout, **fields)
        )

    def init(self, timeout=60):
        response = self.try_init(timeout)
        assert response.error_code == ErrorCode.none, response
        self.become(response)
        return self

    def become(self, response):
        self.id, self.epoch = response.producer_id, response.producer_epoch
        self.sequences.clear()

    def add_once(self, topic, partitions, version=3):
        fields = {f"v3_and_below_{key}": value for key, value in self.identity.items()}
        fields["v3_and_below_topics"] = [{"name": topic.name, "partitions": partitions}]
        response = self.call("add_partitions_to_txn", version, **fields)
        (answers,) = response.results_by_topic_v3_and_below
        return {a.partition_index: a.partition_error_code for a in answers.results_by_partition}

    def add(self, topic, partition=0, version=3):
        return settled(lambda: self.add_once(topic, [partition], version)[partition])

    def batch(self, *values, sequence=0):
        return altered(
            batch(*values, producer=(self.id, self.epoch, sequence)), attributes=TRANSACTIONAL
        )

    def produce_fields(self, topic, data, partition=0):
        return produce_fields(topic, {partition: data}) | {"transactional_id": self.name}

    def try_write(self, topic, *values, partition=0, version=None):
        data = self.batch(*values, sequence=self.sequences[topic, partition])
        version = version or (12 if self.v2 else 11)
        fields = self.produce_fields(topic, data, partition)
        with self.broker.leader(topic, partition) as leader:
            result = patiently(
                lambda: produced(leader.call("produce", version, **fields))[partition]
            )
        if result.error_code == ErrorCode.none:
            self.sequences[topic, partition] += len(values)
        return result

    def write(self, topic, *values, partition=0):
        assert self.v2 or self.add(topic, partition) == ErrorCode.none
        result = self.try_write(topic, *values, partition=partition)
        assert result.error_code == ErrorCode.none, result
        return result.base_offset

    def try_end(self, commit, version=None):
        version = (5 if self.v2 else 4) if version is None else version
        return patiently(lambda: self.call("end_txn", version, committed=commit))

    def end(self, commit):
        response = self.try_end(commit)
        assert response.error_code == ErrorCode.none, response
        if self.v2:
            self.become(response)
        wait_for(lambda: self.describe().transaction_state.startswith("Complete"))

    def add_offsets(self, group, version=3):
        return settled(lambda: self.call("add_offsets_to_txn", version, group_id=group).error_code)

    def try_commit_offset(self, group, topic, offset, version=None):
        version = (5 if self.v2 else 4) if version is None else version
        one = {"partition_index": 0, "committed_offset": offset, "committed_metadata": ""}
        fields = {"group_id": group, "topics": [{"name": topic.name, "partitions": [one]}]}

        def attempt():
            with self.broker.coordinator(group) as link:
                response = link.call("txn_offset_commit", version, **self.identity, **fields)
            return response.topics[0].partitions[0].error_code

        return settled(attempt)

    def describe(self):
        def attempt():
            response = self.call("describe_transactions", transactional_ids=[self.name])
            return response.transaction_states[0]

        return patiently(attempt)


def stable_offset(broker, topic, partition=0):
    with broker.leader(topic, partition) as leader:
        return leader.list_offset(topic, LATEST, partition, isolation_level=READ_COMMITTED).offset


def aborted(result):
    return sorted((each.producer_id, each.first_offset) for each in result.aborted_transactions)


def read_committed(broker, topic, partition=0, offset=0):
    """The values that a consumer gets, which trusts each fetch's list of aborted transactions."""
    values = []
    with broker.leader(topic, partition) as leader:
        while True:
            result = leader.fetch(topic, offset, partition, isolation_level=READ_COMMITTED)
            assert result.error_code == ErrorCode.none, result
            if not result.records:
                return values
            listed = aborted(result)
            for data in split(result.records):
                header = header_of(data)
                begun = [e for e in listed if e[0] == header.producer_id and e[1] <= offset]
                if header.attributes & CONTROL:
                    listed = [each for each in listed if each not in begun]
                elif not begun:
                    values += [record.value for record in records(data)]
                offset = header.base_offset + header.last_offset_delta + 1
