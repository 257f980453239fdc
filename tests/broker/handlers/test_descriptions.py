import pytest
from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import batch
from tests.support.wire.broker import BROKER_RESOURCE, TOPIC_RESOURCE, Broker, Topic, new_name

TOPIC_SOURCE, FILE_SOURCE, DEFAULT_SOURCE = 1, 4, 5
SET, DELETE, APPEND, SUBTRACT = range(4)
LONG_TYPE, LIST_TYPE = 5, 7


def by_name(result):
    assert result.error_code == ErrorCode.none
    return {config.name: config for config in result.configs}


def test_topic_configs_have_values_sources_and_types(broker):
    topic = broker.create(configs={"segment.ms": 99999})
    configs = by_name(broker.describe_configs(TOPIC_RESOURCE, topic.name))
    described = {name: (c.value, c.config_source, c.config_type) for name, c in configs.items()}
    assert described["segment.ms"] == ("99999", TOPIC_SOURCE, LONG_TYPE)
    assert described["cleanup.policy"] == ("delete", DEFAULT_SOURCE, LIST_TYPE)
    assert configs["max.message.bytes"].value == "1048588"
    assert not any(config.synonyms or config.documentation for config in configs.values())


def test_configs_can_be_chosen_and_come_with_synonyms_and_help(broker):
    topic = broker.create(configs={"max.message.bytes": 5000})
    keys, extras = ["max.message.bytes", "nonsense"], {"include_documentation": True}
    result = broker.describe_configs(
        TOPIC_RESOURCE, topic.name, keys, include_synonyms=True, **extras
    )
    (config,) = result.configs
    assert config.documentation
    assert [(one.name, one.value, one.source) for one in config.synonyms] == [
        ("max.message.bytes", "5000", TOPIC_SOURCE),
        ("message.max.bytes", "1048588", DEFAULT_SOURCE),
    ]


def test_a_broker_describes_its_own_configs(broker):
    configs = by_name(broker.describe_configs(BROKER_RESOURCE, "1"))
    assert (configs["node.id"].value, configs["node.id"].config_source) == ("1", FILE_SOURCE)
    assert configs["node.id"].read_only
    assert configs["num.partitions"].value == "1"
    assert broker.describe_configs(BROKER_RESOURCE, "").error_code == ErrorCode.none


@pytest.mark.parametrize(
    ("kind", "name", "code"),
    [
        (TOPIC_RESOURCE, "never-created", ErrorCode.unknown_topic_or_partition),
        (TOPIC_RESOURCE, "bad name", ErrorCode.invalid_topic_exception),
        (BROKER_RESOURCE, "9", ErrorCode.invalid_request),
        (BROKER_RESOURCE, "one", ErrorCode.invalid_request),
    ],
)
def test_the_configs_of_an_unknown_resource_are_an_error(broker, kind, name, code):
    assert broker.describe_configs(kind, name).error_code == code


def test_an_altered_config_takes_effect_until_it_is_deleted(broker):
    topic, big = broker.create(), batch(b"x" * 500)
    assert broker.alter_config(topic, "max.message.bytes", "200").error_code == ErrorCode.none
    wait_for(lambda: broker.produce(topic, big).error_code == ErrorCode.message_too_large)
    broker.alter_config(topic, "max.message.bytes", None, operation=DELETE)
    wait_for(lambda: broker.produce(topic, big).error_code == ErrorCode.none)


def test_a_list_config_can_be_added_to_and_taken_from(broker):
    topic, key = broker.create(), "cleanup.policy"
    broker.alter_config(topic, key, "compact", operation=APPEND)
    wait_for(lambda: broker.topic_config(topic, key) == "delete,compact")
    broker.alter_config(topic, key, "delete", operation=SUBTRACT)
    wait_for(lambda: broker.topic_config(topic, key) == "compact")


def test_appends_cannot_add_up_to_more_than_a_string_holds(kcli):
    topic, key = kcli.create(), "leader.replication.throttled.replicas"
    first, second = (",".join(f"{10_000 + n}:{broker}" for n in range(3000)) for broker in (1, 2))
    assert not kcli.alter_config(topic, key, first, operation=APPEND).error_code
    refused = kcli.alter_config(topic, key, second, operation=APPEND)
    assert refused.error_code == ErrorCode.invalid_config
    assert "longer than 32767 bytes" in refused.error_message
    wait_for(lambda: kcli.topic_config(topic, key) == first)


def test_a_refused_or_only_validated_alteration_changes_nothing(broker):
    topic, key = broker.create(configs={"segment.ms": 99999}), "segment.ms"
    assert broker.alter_config(topic, key, "soon").error_code == ErrorCode.invalid_config
    assert broker.alter_config(topic, "nonsense", "1").error_code == ErrorCode.invalid_config
    appended = broker.alter_config(topic, key, "1", operation=APPEND)
    assert appended.error_code == ErrorCode.invalid_config
    assert broker.alter_config(topic, key, "5", validate_only=True).error_code == ErrorCode.none
    missing = broker.alter_config(Topic.unknown(), key, "5")
    assert missing.error_code == ErrorCode.unknown_topic_or_partition
    broker.create()  # Whatever came before this has been applied.
    assert broker.topic_config(topic, key) == "99999"


def test_every_broker_describes_the_same_cluster(brokers):
    addresses, cluster_id = brokers.addresses(), brokers.call("metadata", topics=[]).cluster_id
    assert (sorted(addresses), len(cluster_id)) == ([1, 2, 3], 22)
    for address in addresses.values():
        with Broker(address) as broker:
            described = broker.call("describe_cluster")
            # Clients send admin requests to this id, so it must be one they can reach.
            assert broker.call("metadata", topics=[]).controller_id in addresses
        assert described.controller_id in addresses
        assert described.cluster_id == cluster_id
        assert {one.broker_id: f"{one.host}:{one.port}" for one in described.brokers} == addresses


def test_a_broker_is_not_a_controller_endpoint(broker):
    described = broker.call("describe_cluster", endpoint_type=2)
    assert described.error_code == ErrorCode.mismatched_endpoint_type


def sizes(response):
    return {
        (topic.name, partition.partition_index): partition.partition_size
        for folder in response.results
        for topic in folder.topics
        for partition in topic.partitions
    }


def test_log_dirs_give_the_size_of_each_partitions_records(broker):
    topic, sent = broker.create(3), batch(b"x" * 100)
    broker.append(topic, sent, 1)
    chosen = [{"topic": topic.name, "partitions": [0, 1, 9]}, {"topic": new_name()}]
    response = broker.call("describe_log_dirs", topics=chosen)
    assert sizes(response) == {(topic.name, 0): 0, (topic.name, 1): len(sent)}
    (folder,) = response.results
    assert folder.log_dir.startswith("/")
    assert 0 < folder.usable_bytes <= folder.total_bytes
    assert sizes(broker.call("describe_log_dirs", topics=None))[topic.name, 2] == 0
