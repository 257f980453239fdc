from types import SimpleNamespace

import pytest

from kcli.config.node import NodeConfig
from kcli.controller.managers.brokers import ClusterControl
from kcli.controller.policy import Policy
from kcli.metadata.image import MetadataImage
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import encode_records
from kcli.protocol.errors import KafkaError
from kcli.protocol.internal.control import BrokerHeartbeatRequest, RegisterRequest

CLOSED = SimpleNamespace(is_open=False)


@pytest.mark.parametrize("stopping", [False, True])
def test_a_late_heartbeat_of_the_last_run_says_nothing_about_the_next(stopping):
    image = MetadataImage()
    members = ClusterControl(Policy(NodeConfig({}), image), now=0)

    def register(incarnation):
        request = RegisterRequest(
            broker_id=2, incarnation=incarnation * 16, directories=[b"d" * 16]
        )
        return members.register(request, CLOSED, now=0)

    first = register(b"a")
    image.replay(encode_records(first.records), MetadataDelta())
    late = BrokerHeartbeatRequest(
        broker_id=2, broker_epoch=first.response.offset, metadata_offset=1, stopping=stopping
    )
    second = register(b"b")
    with pytest.raises(KafkaError, match="STALE_BROKER_EPOCH"):
        members.heartbeat(late, CLOSED, now=0)
    image.replay(encode_records(second.records), MetadataDelta())
    assert members.review(now=0) == []


def test_a_log_that_lacks_a_brokers_last_registration_is_refused_whatever_its_length():
    image = MetadataImage()
    members = ClusterControl(Policy(NodeConfig({}), image), now=0)
    first = members.register(RegisterRequest(broker_id=2, incarnation=b"a" * 16), CLOSED, now=0)
    image.replay(encode_records(first.records), MetadataDelta())
    request = RegisterRequest(broker_id=2, incarnation=b"b" * 16, last_epoch=image.offset + 1)
    with pytest.raises(KafkaError, match="gone backwards"):
        members.register(request, CLOSED, now=0)
