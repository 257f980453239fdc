import pytest

from kcli.common.errors import ConfigError
from kcli.config import describe, dynamic
from kcli.config.kafka_names import UNUSED_NAMES
from kcli.config.node import NodeConfig
from kcli.config.topic import resolve_topic_config, validate_topic_config
from tests.support.wire.broker import BROKER_RESOURCE, TOPIC_RESOURCE, Broker, new_name

GOOD = [
    {"cleanup.policy": ""},
    {"cleanup.policy": "compact , delete", "preallocate": "TRUE"},
    {"retention.ms": "-1", "retention.bytes": "-5", "segment.bytes": "1048576"},
    {"leader.replication.throttled.replicas": "0:1, 1:2"},
    {"follower.replication.throttled.replicas": "*"},
    {"remote.storage.enable": "false", "compression.gzip.level": "-1"},
]
BAD = [
    ({"retension.ms": "1"}, "Did you mean retention.ms"),
    ({"log.roll.hours": "1"}, "Did you mean segment.ms"),
    ({"retention.ms": "soon"}, "'soon' for retention.ms"),
    ({"retention.ms": "-2"}, "at least -1"),
    ({"segment.bytes": "100"}, "at least 1048576"),
    ({"cleanup.policy": "delete,"}, "compact, delete"),
    ({"compression.type": "GZIP"}, "one of"),
    ({"compression.gzip.level": "0"}, "1 to 9"),
    ({"leader.replication.throttled.replicas": "*,0:1"}, "PARTITION:BROKER"),
    ({"leader.replication.throttled.replicas": "0"}, "PARTITION:BROKER"),
    ({"min.compaction.lag.ms": "10", "max.compaction.lag.ms": "5"}, "greater than"),
    ({"remote.storage.enable": "true"}, "no tiered storage"),
]


@pytest.mark.parametrize("overrides", GOOD)
def test_good_overrides_are_kept(overrides):
    validate_topic_config(overrides)
    assert resolve_topic_config(overrides).given == overrides


@pytest.mark.parametrize(("overrides", "cause"), [*BAD, ({"retention.ms": None}, "no value")])
def test_bad_overrides_are_refused(overrides, cause):
    with pytest.raises(ConfigError, match=cause):
        validate_topic_config(overrides)


def test_the_strongest_layer_and_spelling_win():
    layers = [
        {"retention.ms": "1"},
        {"log.retention.ms": "2"},
        {"log.retention.ms": "3"},
        {"log.retention.minutes": "4"},
        {"log.retention.hours": "5"},
    ]
    found = [resolve_topic_config(layers[0], *layers[1:]).retention_ms]
    found += [resolve_topic_config({}, *layers[start:]).retention_ms for start in range(1, 6)]
    assert found == [1, 2, 3, 240_000, 18_000_000, 604_800_000]
    assert resolve_topic_config({}, {"log.retention.hours": "-1"}).retention_ms == -1


def test_the_longest_time_in_hours_resolves():
    node = NodeConfig({"log.roll.hours": 2**31 - 1})
    assert resolve_topic_config({}, node.given).segment_ms == (2**31 - 1) * 3_600_000


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"node.id": "4"}, "node.id cannot change"),
        ({"log.retention.hours": "1"}, "log.retention.ms can"),
        ({"log.retention.ms": "soon"}, "'soon' for log.retention.ms"),
        ({"num.io.threads": "4"}, "does not act on it"),
        ({"leader.replication.throttled.rat": "4"}, "mean leader.replication.throttled.rate"),
        ({"leader.replication.throttled.rate": "-1"}, "at least 0"),
        ({"min.insync.replicas": "2"}, "not a broker"),
    ],
)
def test_a_bad_dynamic_broker_setting_is_refused(values, cause):
    with pytest.raises(ConfigError, match=cause):
        dynamic.validate_dynamic_broker_config(values, per_broker=True)


def test_lists_are_appended_to_and_subtracted_from_starting_at_their_default():
    def alter(current, operation, value, name="cleanup.policy"):
        return dynamic.alter_topic_config(current, [(name, operation, value)])

    both = alter({}, dynamic.APPEND, "compact,delete")
    assert both == {"cleanup.policy": "delete,compact"}
    assert alter(both, dynamic.SUBTRACT, "delete,other") == {"cleanup.policy": "compact"}
    assert alter(both, dynamic.SET, "compact") == {"cleanup.policy": "compact"}
    assert alter(both, dynamic.DELETE, None) == {}
    with pytest.raises(ConfigError, match="not a list"):
        alter({}, dynamic.APPEND, "1", "retention.ms")


def test_a_description_lists_every_source_of_a_value():
    node = NodeConfig({"log.retention.hours": 1, "ssl.key.password": "x", "plugin.token": "x"})
    layers = {"log.retention.ms": "2"}, {"log.retention.ms": "3"}, node
    entries = {each.name: each for each in describe.describe_topic({"retention.ms": "1"}, *layers)}
    assert entries["retention.ms"].synonyms == [
        ("retention.ms", "1", describe.DYNAMIC_TOPIC),
        ("log.retention.ms", "2", describe.DYNAMIC_BROKER),
        ("log.retention.ms", "3", describe.DYNAMIC_DEFAULT_BROKER),
        ("log.retention.hours", "1", describe.STATIC_BROKER),
        ("log.retention.hours", "168", describe.DEFAULT),
    ]
    secrets = [each for each in describe.describe_broker(*layers) if each.sensitive]
    assert [(each.value, each.synonyms[0].value) for each in secrets] == [(None, None)] * 2


@pytest.mark.parametrize("name", sorted(dynamic.DYNAMIC))
def test_any_file_that_loads_can_be_described(name):
    try:
        node = NodeConfig({name: "fast"})
    except ConfigError as error:
        assert name in str(error)
    else:
        assert name in {each.name for each in describe.describe_broker({}, {}, node)}


def kafkas(link, kind, name):
    configs = link.describe_configs(kind, name, include_synonyms=True).configs
    return {
        c.name: (
            c.value,
            c.config_source,
            [(each.name, each.value, each.source) for each in c.synonyms],
            c.config_type,
            c.read_only,
        )
        for c in configs
    }


def ours(entries):
    return {e.name: (e.value, e.source, e.synonyms, e.type_code, e.read_only) for e in entries}


CLUSTER_DEFAULTS = {"min.insync.replicas": "1"}


@pytest.mark.slow
def test_apache_kafka_accepts_refuses_and_describes_the_same_topics(apache):
    with Broker(apache) as link:
        for overrides, _ in BAD:
            assert link.try_create(new_name(), configs=overrides, validate_only=True).error_code
        for overrides in GOOD:
            topic = link.create(configs=overrides)
            entries = describe.describe_topic(overrides, {}, CLUSTER_DEFAULTS, NodeConfig({}))
            assert ours(entries) == kafkas(link, TOPIC_RESOURCE, topic.name)


@pytest.mark.slow
def test_apache_kafkas_broker_has_the_same_names_and_defaults(apache):
    with Broker(apache) as link:
        theirs = kafkas(link, BROKER_RESOURCE, "1")
    mine = ours(describe.describe_broker({}, CLUSTER_DEFAULTS, NodeConfig({})))
    assert theirs.keys() - mine.keys() <= UNUSED_NAMES
    unset = [name for name in mine.keys() & theirs.keys() if theirs[name][1] == describe.DEFAULT]
    assert {name for name in unset if mine[name][0] != theirs[name][0]} == {
        "controller.quorum.bootstrap.servers",
        "group.consumer.heartbeat.interval.ms",
        "listener.security.protocol.map",
        "max.connections",
        "metadata.log.max.record.bytes.between.snapshots",
    }
