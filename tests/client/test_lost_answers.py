"""What a broker has done is not done again, nor said to have failed."""

import select
import socket

import pytest

from kcli import Admin, KafkaError, NetworkError
from kcli.client.network.brokers import Brokers
from kcli.client.network.connection import ANY_VERSION, BrokerConnection
from kcli.client.network.network_client import NetworkClient
from kcli.client.network.wakeup import Wakeup
from kcli.client.settings import ClientSettings
from kcli.protocol.messages.metadata import MetadataRequest


def test_an_answer_that_came_before_a_failed_write_still_counts(bootstrap):
    bell = Wakeup()
    with Brokers(ClientSettings({"bootstrap.servers": bootstrap})) as brokers:
        pipelines = NetworkClient(brokers, bell)
        connection = pipelines.connect(1)
        assert pipelines.send(1, MetadataRequest(topics=[]), ANY_VERSION, "answered")
        assert select.select([connection], [], [], 30)[0]
        connection._socket.shutdown(socket.SHUT_WR)
        assert not pipelines.send(1, MetadataRequest(topics=[]), ANY_VERSION, "unsent")
        outcomes = dict(pipelines.wait(0))
    bell.close()
    assert outcomes["answered"].brokers and isinstance(outcomes["unsent"], NetworkError)


def test_a_change_whose_answer_was_lost_is_not_called_a_plain_refusal(
    bootstrap, topic, monkeypatch
):
    receive = BrokerConnection.receive

    def lose_once(connection, timeout_s=None):
        response = receive(connection, timeout_s)
        if type(response).__name__ == "CreateTopicsResponse":
            monkeypatch.undo()
            raise connection.give_up(0)
        return response

    monkeypatch.setattr(BrokerConnection, "receive", lose_once)
    with Admin({"bootstrap.servers": bootstrap}) as admin:
        with pytest.raises(KafkaError, match=r"exists\. An earlier try, whose answer was lost"):
            admin.topics.create(topic)
        with pytest.raises(KafkaError, match=r"exists \(TOPIC_ALREADY_EXISTS"):
            admin.topics.create(topic)
