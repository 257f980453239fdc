"""Make a topic like another, as far as its cluster allows, or see that one which exists fits."""

import re
import warnings
from collections.abc import Mapping
from typing import NamedTuple

from kcli.client import retention as ages
from kcli.client.admin import AdminClient
from kcli.client.admin.topics import TopicDescription
from kcli.client.copying.clients import ClusterClients, partitions_of
from kcli.client.errors import ClientWarning
from kcli.common.errors import KcliError
from kcli.protocol.errors import ErrorCode, KafkaError

# They name brokers or storage of the source's cluster.
_LEFT_BEHIND = re.compile(
    r"(leader|follower)\.replication\.throttled\.replicas|remote\..*|local\.retention\..*"
)
_AGE_LIMITS = ("message.timestamp.before.max.ms", "message.timestamp.difference.max.ms")
_TIMESTAMP_TYPE = "message.timestamp.type"


class Shape(NamedTuple):
    """`configs` are the settings made on the topic itself, or None if they could not be read."""

    partitions: int
    replication_factor: int
    configs: dict[str, str] | None

    def against_old_records(self) -> dict[str, str]:
        """The settings that would refuse or restamp records that come with their timestamps."""
        return {
            key: value
            for key, value in (self.configs or {}).items()
            if key in _AGE_LIMITS or (key, value) == (_TIMESTAMP_TYPE, "LogAppendTime")
        }


def shape_of(admin: AdminClient, topic: TopicDescription) -> Shape:
    counts = len(topic.partitions), len(topic.partitions[0].replicas)
    if (settings := ages.wait_for_settings(admin, topic.name)) is None:
        warn(
            f"Cannot read the settings of topic {topic.name!r} without the DescribeConfigs right, "
            "so its cleanup.policy, retention and other settings are left behind."
        )
        return Shape(*counts, None)
    own = {key: c.value for key, c in settings.items() if c.is_own and c.value is not None}
    return Shape(*counts, own)


def create_like(
    admin: AdminClient,
    name: str,
    shape: Shape,
    replication_factor: int | None,
    oldest_ms: int | None,
) -> dict[str, str]:
    """Create a topic that keeps a record from `oldest_ms`. Return the settings that it got."""
    brokers = len(admin.cluster.describe().nodes)
    if replication_factor is None and shape.replication_factor > 1:
        # One replica says that the source is a laptop, not what the target's cluster wants.
        replication_factor = min(shape.replication_factor, brokers)
    own, unfit = shape.configs or {}, shape.against_old_records()
    configs = {k: v for k, v in own.items() if k not in unfit and not _LEFT_BEHIND.fullmatch(k)}
    least = configs.get("min.insync.replicas", "")
    if least.isdecimal() and int(least) > (replication_factor or brokers):
        del configs["min.insync.replicas"]
    # The right to create a topic need not come with that to read or change its settings after.
    is_hidden = ages.read_settings(admin, name) is None
    if is_hidden or _TIMESTAMP_TYPE in unfit:
        configs[_TIMESTAMP_TYPE] = "CreateTime"
    usual = ages.SHORT_RETENTION if is_hidden else ages.KAFKA_RETENTION
    lifted = ages.FOR_EVER if ages.would_drop(usual | configs, oldest_ms) else {}
    configs = _create(admin, name, shape.partitions, replication_factor, configs | lifted)
    if oldest_ms is not None and lifted and "retention.ms" in configs:
        ages.say_kept(name, oldest_ms)
    if left := {k: v for k, v in own.items() if configs.get(k) != v and k not in lifted}:
        warn(f"Topic {name!r} is made without {spell(left)}, which would not suit it.")
    return configs


def _create(
    admin: AdminClient, name: str, partitions: int, factor: int | None, configs: dict[str, str]
) -> dict[str, str]:
    """Leave out the settings that the cluster refuses."""
    while True:
        try:
            admin.topics.create(
                name, partitions=partitions, replication_factor=factor, configs=configs
            )
            return configs
        except KafkaError as error:
            unknown = configs.keys() & set(re.findall(r"\w+(?:\.\w+)+", str(error)))
            if error.code is not ErrorCode.INVALID_CONFIG or not unknown:
                raise
            configs = {key: value for key, value in configs.items() if key not in unknown}


def keep_timestamps(
    admin: AdminClient, name: str, settings: dict[str, str], *, is_ours: bool
) -> bool:
    """Whether the topic stores the timestamps that it is given. One of our own is made to."""
    if settings.get(_TIMESTAMP_TYPE) != "LogAppendTime":
        return True
    if is_ours and ages.try_to_set(admin, name, {_TIMESTAMP_TYPE: "CreateTime"}):
        settings[_TIMESTAMP_TYPE] = "CreateTime"
        return True
    warn(f"Topic {name!r} has LogAppendTime, so the records get new timestamps.")
    return False


def check_room(
    target: ClusterClients, existing: TopicDescription, wanted: int, *, append: bool
) -> None:
    """Refuse a topic with records from elsewhere, or one whose keys would move if it grew."""
    name, found = existing.name, len(existing.partitions)
    ends = target.offset_lookup.ends(partitions_of(name, found))
    if target.offset_lookup.starts(ends) == ends:
        return
    if not append:
        raise KcliError(
            f"The target's topic {name!r} already has records.",
            hint="Add to them with --append, or name another topic.",
        )
    if found < wanted:
        raise KcliError(
            f"Topic {name!r} has {found} partitions, and the records need {wanted}. "
            "Growing it would part its keys from the records that they have.",
            hint="Name another topic, or grow it yourself with `kafka-topics --alter`.",
        )


def keys_would_move(name: str, found: int, wanted: int) -> KcliError:
    return KcliError(
        f"Topic {name!r} has {found} partitions, and the records come from {wanted}. "
        "Each key's next record would land apart from them.",
        hint="Delete the topic, so that it is made to fit, or name another.",
    )


def match_partitions(admin: AdminClient, name: str, found: int, wanted: int) -> None:
    if found < wanted:
        admin.topics.grow({name: wanted})
        warn(f"Topic {name!r} was grown from {found} to the source's {wanted} partitions.")
    elif found > wanted:
        warn(f"Topic {name!r} has {found} partitions, and the source fills only {wanted}.")


def spell(configs: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in configs.items())


def warn(message: str) -> None:
    warnings.warn(message, ClientWarning, stacklevel=1)
