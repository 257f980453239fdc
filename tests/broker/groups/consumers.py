"""Members of the new protocol that a test moves by hand, one heartbeat at a time."""

import secrets

from tests.broker.groups.members import OK
from tests.support.tools import wait_for


class Consumer:
    """`owned` has (topic id, index) pairs. Durations are in seconds."""

    def __init__(self, group, *topics, id=None, rebalance=30, **profile):
        self.group, self.link = group, group.connect()
        self.id = secrets.token_hex(8) if id is None else id
        self.epoch, self.owned = 0, set()
        names = [topic.name for topic in topics]
        self.profile = {"subscribed_topic_names": names, "rebalance_timeout": rebalance} | profile

    def send(self, version=1, *, owned=None, **fields):
        topics = {}
        for topic_id, index in sorted(self.owned if owned is None else owned):
            topics.setdefault(topic_id, []).append(index)
        held = [{"topic_id": id, "partitions": indexes} for id, indexes in topics.items()]
        identity = {"group_id": self.group.id, "member_id": self.id, "member_epoch": self.epoch}
        fields = identity | {"topic_partitions": held} | self.profile | fields
        self.link.send("consumer_group_heartbeat", version, **fields)

    def call(self, version=1, **fields):
        """Send a heartbeat, and take no notice of the answer."""
        self.send(version, **fields)
        return self.link.receive()

    def obey(self, response):
        assert response.error_code == OK, response
        self.id, self.epoch = response.member_id, response.member_epoch
        if response.assignment is not None:
            self.owned = partitions_in(response.assignment)
        return response

    def beat(self, version=1, **fields):
        return self.obey(self.call(version, **fields))

    def leave(self, epoch=-1):
        return self.call(member_epoch=epoch).error_code

    def indexes(self, topic):
        return sorted(index for topic_id, index in self.owned if topic_id == topic.id)

    def commit(self, topic, index, *, epoch=None, version=9):
        epoch = self.epoch if epoch is None else epoch
        identity = {"member_id": self.id, "generation_id_or_member_epoch": epoch}
        return self.group.commit(topic, {index: 7}, version, **identity)[0]

    def fetch(self, epoch):
        asked = {"group_id": self.group.id, "member_id": self.id, "member_epoch": epoch}
        response = self.link.call("offset_fetch", 9, groups=[asked | {"topics": None}])
        return response.groups[0].error_code


def partitions_in(assignment):
    return {(t.topic_id, index) for t in assignment.topic_partitions for index in t.partitions}


def describe(group, version=1):
    return group.link.call("consumer_group_describe", version, group_ids=[group.id]).groups[0]


def settle(*consumers, total):
    """Heartbeat until the group is stable, with `total` partitions among these members."""

    def is_settled():
        for consumer in consumers:
            consumer.beat()
            held = [each for other in consumers for each in other.owned]
            assert len(held) == len(set(held)), "a partition has two owners"
        described = describe(consumers[0].group)
        is_current = all(consumer.epoch == described.group_epoch for consumer in consumers)
        return len(held) == total and is_current and described.group_state == "Stable"

    wait_for(is_settled)
    return consumers
