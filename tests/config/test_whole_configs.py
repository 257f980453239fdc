"""AlterConfigs and ListConfigResources, where kcli and Apache Kafka must agree."""

import pytest
from kio.schema.errors import ErrorCode as E

from tests.broker.groups.conftest import broker  # noqa: F401
from tests.support.tools import wait_for
from tests.support.wire.broker import BROKER_RESOURCE, TOPIC_RESOURCE, named_values, new_name

# ruff: noqa: F811


def replace(broker, name, configs, kind=TOPIC_RESOURCE, **fields):
    resource = {"resource_type": kind, "resource_name": name, "configs": named_values(configs)}
    return broker.call("alter_configs", resources=[resource], **fields).responses[0].error_code


def test_a_setting_that_is_left_out_goes_back_to_its_default(broker):
    topic = broker.create(configs={"cleanup.policy": "compact"})
    assert replace(broker, topic.name, {"retention.ms": 5000}) == E.none
    wait_for(lambda: broker.topic_config(topic, "retention.ms") == "5000")
    assert broker.topic_config(topic, "cleanup.policy") == "delete"


@pytest.mark.parametrize(
    ("configs", "error"),
    [
        ({"segment.ms": 9000, "retention.ms": "x"}, E.invalid_config),
        ({"x": 1}, E.invalid_config),
        ({}, E.none),
    ],
)
def test_a_refusal_or_a_dry_run_changes_nothing(broker, configs, error):
    topic = broker.create(configs={"segment.ms": 5000})
    assert replace(broker, topic.name, configs, validate_only=not error) == error
    assert broker.topic_config(topic, "segment.ms") == "5000"


def test_what_cannot_be_replaced(broker):
    assert replace(broker, new_name(), {}) == E.unknown_topic_or_partition
    # This would remove the cluster's min.insync.replicas.
    assert replace(broker, "", {}, BROKER_RESOURCE, validate_only=True) == E.invalid_config


def test_resources_are_listed_by_type(broker):
    def listed(*types):
        response = broker.call("list_config_resources", 1, resource_types=types)
        names = {(each.resource_type, each.resource_name) for each in response.config_resources}
        return response.error_code or names

    topic = (TOPIC_RESOURCE, broker.create().name)
    assert listed(BROKER_RESOURCE) == {(BROKER_RESOURCE, "1")}
    assert topic in listed(TOPIC_RESOURCE)
    assert {topic, (BROKER_RESOURCE, "1")} <= listed()
    assert listed(1) == E.unsupported_version
