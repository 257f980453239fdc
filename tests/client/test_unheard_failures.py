"""No record is lost without a word, however little its sender asks."""

import sys

import pytest

from kcli import ClientWarning, ErrorCode, KcliError
from tests.client.peers import Peers, numbers
from tests.support.tools import run

LARGE = bytes(2000)
SMALL_RECORDS = {"max.message.bytes": "1000"}


def test_flush_and_close_raise_for_deliveries_that_were_not_kept(ours, topic):
    ours.create(topic, **SMALL_RECORDS)
    with (
        pytest.raises(KcliError, match="A record was not delivered") as raised,
        ours.our_producer() as producer,
    ):
        producer.send(topic, LARGE)
        producer.send_many(topic, [b"a", LARGE, LARGE, bytes(2 << 20)])
        with pytest.raises(KcliError, match="4 records were not delivered"):
            producer.flush()
        producer.flush()
        producer.send(topic, LARGE)
    assert raised.value.__cause__.code is ErrorCode.MESSAGE_TOO_LARGE
    assert ours.values(topic) == [b"a"]


def test_a_failure_that_has_somewhere_to_go_is_not_raised_again(ours, topic):
    ours.create(topic, **SMALL_RECORDS)
    errors = []
    with ours.our_producer() as producer:
        kept = producer.send(topic, LARGE)
        producer.send(topic, LARGE, on_delivery=lambda _, error: errors.append(error))
        producer.send_many(topic, [LARGE], on_delivery=lambda _, error: errors.append(error))
        read, counted = producer.send(topic, LARGE), producer.send_many(topic, [LARGE] * 2)
        producer.flush()
        errors.append(read.error)
        assert counted.failed == 2
        del read, counted
    assert [error.code for error in (kept.error, *errors)] == [ErrorCode.MESSAGE_TOO_LARGE] * 4


def test_it_does_not_hide_the_exception_that_ends_a_block(ours, topic):
    ours.create(topic, **SMALL_RECORDS)
    with (
        pytest.warns(ClientWarning, match="A record was not delivered"),
        pytest.raises(KeyError),
        ours.our_producer() as producer,
    ):
        producer.send(topic, LARGE)
        raise KeyError


def test_what_a_close_gives_up_on_is_raised_in_full(new_cluster, topic):
    cluster = new_cluster()
    producer = Peers(cluster.bootstrap).our_producer(**{"buffer.memory": 4000, "max.block.ms": 300})
    Peers(cluster.bootstrap).create(topic)
    producer.partitions_for(topic)
    cluster.pause()
    producer.send_many(topic, numbers(100, width=100))
    with pytest.raises(KcliError, match="100 records were not delivered"):
        producer.close(0)


def test_a_program_that_never_closes_its_producer_loses_nothing(ours, topic):
    ours.create(topic, **SMALL_RECORDS)
    program = f"""
import os, kcli
producer = kcli.Producer({{"bootstrap.servers": "{ours.address}", "linger.ms": 60_000}})
producer.send("{topic}", b"kept")
producer.send("{topic}", bytes(2000))
if os.fork():
    os.wait()
"""
    assert run(sys.executable, "-c", program).stderr.count("A record was not delivered") == 1
    assert ours.values(topic) == [b"kept"]
