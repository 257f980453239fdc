"""A program's mistake is refused at the call that makes it, and the client goes on working."""

import pytest

from kcli import Admin, KcliError, Producer, TopicPartition

P = TopicPartition("t", 0)

CONSUMER_MISTAKES = {
    "one partition for a list": (lambda c: c.assign(P), "A partition is"),
    "topics for partitions": (lambda c: c.assign(["ab"]), "A partition is"),
    "negative partition": (lambda c: c.assign([("t", -1)]), "A partition is"),
    "partition as text": (lambda c: c.end_offsets([("t", "0")]), "A partition is"),
    "topic as bytes": (lambda c: c.subscribe([b"t"]), "A name is a str"),
    "seek to a float": (lambda c: c.seek(P, 1.0), "not an offset"),
    "negative commit": (lambda c: c.commit({P: -5}), "not an offset"),
}
ADMIN_MISTAKES = {
    "negative commit": (lambda a: a.group_offsets.commit("g", {P: -5}), "not an offset"),
    "count as text": (lambda a: a.topics.create("t", partitions="3"), "wrong type or size"),
    "count too large": (lambda a: a.topics.create("t", partitions=2**31), "wrong type or size"),
    "topic too long": (lambda a: a.topics.find(["t" * 32_768]), "a string has 32768 bytes"),
    "group too long": (lambda a: a.groups.describe(["é" * 16_384]), "a string has 32768 bytes"),
    "broker as a number": (lambda a: a.configs.alter("broker", 1, {}), "A name is a str"),
    "settings of no broker": (lambda a: a.configs.describe("broker", ["99"]), "Broker 99 does not"),
    "folders of no broker": (lambda a: a.log_dirs.usage(99), "Broker 99 does not"),
}


@pytest.mark.parametrize("mistake", CONSUMER_MISTAKES)
def test_a_consumer_names_the_mistake(ours, group, mistake):
    call, cause = CONSUMER_MISTAKES[mistake]
    with ours.our_consumer(group) as consumer:
        with pytest.raises((TypeError, ValueError), match=cause):
            call(consumer)
        assert (consumer.assignment(), consumer.poll(0)) == ([], [])


@pytest.mark.parametrize("mistake", ADMIN_MISTAKES)
def test_an_admin_names_the_mistake(bootstrap, mistake):
    call, cause = ADMIN_MISTAKES[mistake]
    with Admin({"bootstrap.servers": bootstrap}) as admin:
        with pytest.raises((TypeError, ValueError, KcliError), match=cause):
            call(admin)
        assert admin.cluster.describe().nodes


def test_an_admin_takes_plain_pairs_and_plans_only_what_it_can_do(ours, topic):
    ours.create(topic)
    ours.write(topic, [b"v", b"w"])
    with Admin({"bootstrap.servers": ours.address}) as admin:
        with pytest.raises(KcliError, match="only -1 may be negative"):
            admin.records.plan_deletion({(topic, 0): -7})
        assert admin.records.delete({(topic, 0): 1}).failures == {}
        assert admin.offsets.all_at([(topic, 0)], "earliest") == {(topic, 0): 1}


def test_an_address_is_not_taken_for_the_properties():
    with pytest.raises(TypeError, match=r"bootstrap\.servers"):
        Producer("localhost:9092")
