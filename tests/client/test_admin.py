"""Admin as a program uses it. tests/commands/admin covers it through the tools."""

import pytest

from kcli import Admin, KafkaError, TopicPartition


@pytest.fixture
def admin(peers):
    with Admin({"bootstrap.servers": peers.address}) as admin:
        yield admin


def test_a_lone_name_is_not_read_as_its_letters(admin, topic, group):
    letter = topic[0]
    admin.topics.create(topic)
    admin.topics.create(letter)
    admin.group_offsets.commit(group, {TopicPartition(topic, 0): 0})
    assert list(admin.topics.find(topic)) == list(admin.topics.describe(topic)) == [topic]
    assert list(admin.configs.describe("topic", topic)) == [topic]
    assert list(admin.groups.describe(group)) == list(admin.group_offsets.fetch(group)) == [group]
    assert admin.topics.delete(topic) == {}
    assert list(admin.topics.find([topic, letter])) == [letter]
    admin.topics.delete([letter])


def test_settings_may_be_python_values(admin, topic):
    def own():
        configs = admin.configs.describe("topic", [topic])[topic]
        return {name: config.value for name, config in configs.items() if config.is_own}

    admin.topics.create(topic, configs={"retention.ms": 5000, "preallocate": False})
    assert own() == {"retention.ms": "5000", "preallocate": "false"}
    changes = {"retention.ms": None, "cleanup.policy": ["compact", "delete"]}
    admin.configs.alter("topic", topic, changes)
    assert own() == {"cleanup.policy": "compact,delete", "preallocate": "false"}


def test_a_group_is_reset_and_its_lag_follows(admin, peers, topic, group):
    peers.create(topic, **{"retention.ms": "-1"})
    for second in (1, 2, 3):
        peers.write(topic, [b"v"], timestamp=second * 1000)
    offsets, partition = admin.group_offsets, TopicPartition(topic, 0)
    assert admin.offsets.all_at([partition], "latest") == {partition: 3}
    assert offsets.lag(group) == {}

    offsets.reset(group, "earliest", topics=[topic])
    assert offsets.lag(group) == {partition: 3}
    (move,) = offsets.reset(group, "latest", dry_run=True)
    assert (move.new_offset, move.skipped, offsets.lag(group)) == (3, 3, {partition: 3})
    offsets.reset(group, 2000)
    assert offsets.lag(group) == {partition: 2}

    with peers.our_consumer(group) as consumer:
        consumer.subscribe([topic])
        assert consumer.poll(60)[0].offset == 1
        with pytest.raises(KafkaError, match="active members"):
            offsets.reset(group, "earliest")


@pytest.mark.parametrize(
    ("call", "choice"),
    [
        (lambda admin: admin.configs.describe("topics", ["t"]), "client-metrics"),
        (lambda admin: admin.offsets.at([], "last"), "latest"),
        (lambda admin: admin.group_offsets.reset("g", -1), "earliest"),
        (lambda admin: admin.partitions.elect_leaders("PREFERRED"), "unclean"),
        (lambda admin: admin.credentials.delete("u", "PLAIN"), "SCRAM-SHA-512"),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(nobody, call, choice):
    with Admin({"bootstrap.servers": nobody}) as admin, pytest.raises(ValueError, match=choice):
        call(admin)
