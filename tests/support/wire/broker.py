"""The everyday requests, each as one call on a link."""

import secrets
import uuid
from typing import NamedTuple

from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import values
from tests.support.wire.link import Link

LATEST, EARLIEST, MAX_TIMESTAMP = -1, -2, -3
TOPIC_RESOURCE, BROKER_RESOURCE = 2, 4
MB = 1024 * 1024


class Topic(NamedTuple):
    name: str
    id: uuid.UUID

    @classmethod
    def unknown(cls):
        return cls(new_name(), uuid.uuid4())


def new_name():
    return f"w{secrets.token_hex(6)}"


def named_values(mapping):
    return [{"name": name, "value": str(value)} for name, value in mapping.items()]


def produce_fields(topic, batches, acks=-1):
    """`batches` maps partitions to bytes."""
    data = [{"index": index, "records": records} for index, records in batches.items()]
    topics = [{"name": topic.name, "topic_id": topic.id, "partition_data": data}]
    return {"acks": acks, "timeout": 30, "topic_data": topics}


def fetch_fields(topic, offsets, *, partition_max_bytes=MB, current_leader_epoch=-1, **fields):
    """`offsets` maps partitions to where their fetches start."""
    limits = {
        "partition_max_bytes": partition_max_bytes,
        "current_leader_epoch": current_leader_epoch,
    }
    if "last_fetched_epoch" in fields:
        limits["last_fetched_epoch"] = fields.pop("last_fetched_epoch")
    wanted = [{"partition": p, "fetch_offset": offset} | limits for p, offset in offsets.items()]
    topics = [{"topic": topic.name, "topic_id": topic.id, "partitions": wanted}]
    return {"min_bytes": 1, "topics": topics} | fields


def produced(response):
    return {one.index: one for topic in response.responses for one in topic.partition_responses}


def fetched(response):
    assert getattr(response, "error_code", 0) == 0
    return {one.partition_index: one for topic in response.responses for one in topic.partitions}


class Broker(Link):
    def describe(self, name, version=None, *, create=False):
        fields = {"topics": [{"name": name}], "allow_auto_topic_creation": create}
        return self.call("metadata", version, **fields).topics[0]

    def try_create(self, name, *, version=None, validate_only=False, configs=None, **fields):
        topic = {"name": name, "num_partitions": 1, "replication_factor": 1} | fields
        topic["configs"] = named_values(configs or {})
        response = self.call("create_topics", version, topics=[topic], validate_only=validate_only)
        return response.topics[0]

    def create(self, partitions=1, *, name=None, **fields):
        """Create a topic, and wait until its leaders serve it."""
        result = self.try_create(name or new_name(), num_partitions=partitions, **fields)
        assert result.error_code == ErrorCode.none, result
        wait_for(lambda: self.describe(result.name).topic_id == result.topic_id)
        return self.served(result.name)

    def served(self, name, partitions=1):
        """Wait until the topic has that many partitions or more, and all are served."""
        wait_for(lambda: len(self.describe(name).partitions) >= partitions)
        described = self.describe(name)
        topic = Topic(name, described.topic_id)
        for partition in range(len(described.partitions)):
            self.wait_until_served(topic, partition)
        return topic

    def wait_until_served(self, topic, partition):
        with self.leader(topic, partition) as leader:
            wait_for(lambda: leader.fetch(topic, 0, partition).error_code == ErrorCode.none)

    def delete(self, name, version=None):
        fields = {"topics": [{"name": name}], "topic_names": [name], "timeout": 30}
        return self.call("delete_topics", version, **fields).responses[0]

    def grow(self, name, count, *, assignments=None, **fields):
        topics = [{"name": name, "count": count, "assignments": assignments}]
        return self.call("create_partitions", topics=topics, timeout=30, **fields).results[0]

    def partition(self, topic, index=0):
        partitions = self.describe(topic.name).partitions
        return next(one for one in partitions if one.partition_index == index)

    def addresses(self):
        brokers = self.call("metadata", topics=[]).brokers
        return {one.node_id: f"{one.host}:{one.port}" for one in brokers}

    def leader(self, topic, partition=0):
        """A new link, to the partition's leader."""
        leader_id = self.partition(topic, partition).leader_id
        return Broker(self.addresses()[leader_id])

    def produce(self, topic, records, partition=0, *, version=None, acks=-1):
        fields = produce_fields(topic, {partition: records}, acks)
        return produced(self.call("produce", version, **fields))[partition]

    def append(self, topic, records, partition=0):
        """Produce with success, and return the first offset."""
        result = self.produce(topic, records, partition)
        assert result.error_code == ErrorCode.none, result
        return result.base_offset

    def fetch(self, topic, offset=0, partition=0, *, version=None, **fields):
        fields = fetch_fields(topic, {partition: offset}, **fields)
        return fetched(self.call("fetch", version, **fields))[partition]

    def values(self, topic, partition=0):
        result = self.fetch(topic, 0, partition)
        assert result.error_code == ErrorCode.none, result
        return values(result.records)

    def list_offset(self, topic, timestamp, partition=0, *, version=None, epoch=-1, **fields):
        one = {"partition_index": partition, "timestamp": timestamp, "current_leader_epoch": epoch}
        fields |= {"replica_id": -1, "topics": [{"name": topic.name, "partitions": [one]}]}
        return self.call("list_offsets", version, timeout=30, **fields).topics[0].partitions[0]

    def end_of_epoch(self, topic, epoch, *, version=None, current=-1):
        one = {"partition": 0, "leader_epoch": epoch, "current_leader_epoch": current}
        topics = [{"topic": topic.name, "partitions": [one]}]
        response = self.call("offset_for_leader_epoch", version, replica_id=-1, topics=topics)
        return response.topics[0].partitions[0]

    def new_producer_id(self, version=None):
        def granted():  # A broker may answer "loading" while it gets a block of ids.
            response = self.call("init_producer_id", version, transactional_id=None)
            return response.error_code == ErrorCode.none and response

        response = wait_for(granted)
        assert response.producer_epoch == 0
        return response.producer_id

    def describe_configs(self, kind, name, keys=None, *, version=None, **fields):
        resource = {"resource_type": kind, "resource_name": name, "configuration_keys": keys}
        return self.call("describe_configs", version, resources=[resource], **fields).results[0]

    def topic_config(self, topic, key):
        return self.describe_configs(TOPIC_RESOURCE, topic.name, [key]).configs[0].value

    def alter_config(self, topic, key, value, *, operation=0, version=None, **fields):
        change = {"name": key, "config_operation": operation, "value": value}
        resource = {"resource_type": TOPIC_RESOURCE, "resource_name": topic.name}
        resources = [resource | {"configs": [change]}]
        response = self.call("incremental_alter_configs", version, resources=resources, **fields)
        return response.responses[0]

    def coordinator(self, group):
        """A new link, to the group's coordinator."""

        def found():
            response = self.call("find_coordinator", 0, key=group)
            return response.error_code == ErrorCode.none and response

        response = wait_for(found)
        return Broker(f"{response.host}:{response.port}")

    def committed(self, group, topic, partition=0):
        topics = [{"name": topic.name, "partition_indexes": [partition]}]

        def loaded():
            response = self.call("offset_fetch", 5, group_id=group, topics=topics)
            return response.error_code == ErrorCode.none and response

        return wait_for(loaded).topics[0].partitions[0]

    def commit(self, group, topic, offset, epoch=-1):
        one = {"partition_index": 0, "committed_offset": offset, "committed_leader_epoch": epoch}
        fields = {"group_id": group, "topics": [{"name": topic.name, "partitions": [one]}]}
        self.committed(group, topic)  # Waits for the coordinator to load.
        response = self.call("offset_commit", 6, **fields)
        assert response.topics[0].partitions[0].error_code == ErrorCode.none
