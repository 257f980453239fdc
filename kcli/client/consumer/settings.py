"""The consumer's properties."""

import re
from collections.abc import Mapping

from kcli.client.consumer.group.assignors import ASSIGNORS, COOPERATIVE
from kcli.client.settings import ClientSettings
from kcli.common.errors import ConfigError
from kcli.config.settings import Setting, boolean, int32, optional, quote, split_list, string

_JAVA_ASSIGNORS = {
    "RangeAssignor": "range",
    "RoundRobinAssignor": "roundrobin",
    "CooperativeStickyAssignor": COOPERATIVE,
}
_BY_DURATION = "by_duration:"
_DURATION = (
    r"P(?=.)(?:(\d{1,9})D)?(?:T(?=.)(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d+)?)S)?)?"
)
_UNIT_MS = (86_400_000, 3_600_000, 60_000, 1000)

# The coordinator decides these for a group of the consumer protocol.
_CLASSIC_ONLY = ("partition.assignment.strategy", "session.timeout.ms", "heartbeat.interval.ms")


def _assignors(text: str) -> tuple[str, ...]:
    """A list written for Java may name some that we lack, so it is enough to know one."""
    classes = (name.removeprefix("org.apache.kafka.clients.consumer.") for name in split_list(text))
    names = (_JAVA_ASSIGNORS.get(name, name) for name in classes)
    if not (known := tuple(dict.fromkeys(name for name in names if name in ASSIGNORS))):
        raise ValueError(
            f"{', '.join(ASSIGNORS)}, or Java's class for one: kcli has no other assignor"
        )
    return known


def _reset_policy(text: str) -> str:
    if text not in ("earliest", "latest", "none") and _look_back_ms(text) is None:
        raise ValueError("earliest, latest, none, or a duration as in by_duration:PT1H")
    return text


def _look_back_ms(policy: str) -> int | None:
    if not policy.startswith(_BY_DURATION):
        return None
    if (match := re.fullmatch(_DURATION, policy.removeprefix(_BY_DURATION).upper())) is None:
        return None
    return int(sum(float(n) * ms for n, ms in zip(match.groups("0"), _UNIT_MS, strict=True)))


class ConsumerSettings(ClientSettings):
    noun = "consumer property"

    group_id = optional(string("group.id", "", "The group to share partitions and offsets with."))
    instance_id = optional(
        string("group.instance.id", "", "A name that keeps its partitions across a restart.")
    )
    group_protocol = string(
        "group.protocol",
        "classic",
        "Who shares out partitions: a member, or the coordinator.",
        choices=("classic", "consumer"),
        any_case=True,
    )
    remote_assignor = optional(
        string("group.remote.assignor", "", "The coordinator's assignor, such as uniform or range.")
    )
    assignors = Setting[tuple[str, ...]](
        "partition.assignment.strategy",
        "list",
        tuple(ASSIGNORS),
        "How partitions may be shared, best first.",
        _assignors,
    )
    session_timeout_ms = int32(
        "session.timeout.ms", 45_000, "How long the group waits for a heartbeat.", minimum=1
    )
    heartbeat_interval_ms = int32(
        "heartbeat.interval.ms", 1000, "The time between heartbeats.", minimum=1
    )
    max_poll_interval_ms = int32(
        "max.poll.interval.ms", 300_000, "The longest pause between polls.", minimum=1
    )
    auto_commit = boolean("enable.auto.commit", True, "Commit what earlier polls returned.")
    auto_commit_interval_ms = int32(
        "auto.commit.interval.ms", 5000, "The time between such commits.", minimum=0
    )
    reset_policy = Setting(
        "auto.offset.reset", "string", "latest", "Where to start with no offset.", _reset_policy
    )
    isolation_level = string(
        "isolation.level",
        "read_uncommitted",
        "Whether to read open and aborted transactions.",
        choices=("read_uncommitted", "read_committed"),
        any_case=True,
    )
    fetch_min_bytes = int32("fetch.min.bytes", 1, "What a fetch waits for.", minimum=0)
    fetch_max_wait_ms = int32("fetch.max.wait.ms", 500, "How long it waits.", minimum=0)
    fetch_max_bytes = int32("fetch.max.bytes", 52_428_800, "The most in one fetch.", minimum=0)
    partition_max_bytes = int32(
        "max.partition.fetch.bytes", 1_048_576, "The most of one partition in it.", minimum=0
    )
    max_poll_records = int32("max.poll.records", 500, "The most from one poll.", minimum=1)
    check_crcs = boolean("check.crcs", True, "Verify each batch's checksum.")
    create_topics = boolean("allow.auto.create.topics", True, "Let brokers make a missing topic.")
    exclude_internal = boolean("exclude.internal.topics", True, "Hide them from a pattern.")

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        super().__init__(values)
        self.read_committed = self.isolation_level == "read_committed"
        self.look_back_ms = _look_back_ms(self.reset_policy)
        self.server_assigns = self.group_protocol == "consumer"
        # With any eager assignor in the list, the group may choose one that needs all let go.
        self.cooperative = self.server_assigns or self.assignors == (COOPERATIVE,)
        for name in _CLASSIC_ONLY if self.server_assigns else ("group.remote.assignor",):
            if self.given.get(name):
                raise ConfigError(f"{name} does not go with group.protocol={self.group_protocol}.")
        for name in ("group.id", "group.instance.id"):
            if (
                name in self.given
                and not 0 < len(self.given[name].strip().encode(errors="replace")) <= 32_767
            ):
                raise ConfigError(f"{name} may not be empty, or longer than 32,767 bytes.")
        if self.group_id is None:
            if self.auto_commit and "enable.auto.commit" in self.given:
                raise ConfigError("enable.auto.commit=true needs a group.id.")
            self.auto_commit = False
        if "heartbeat.interval.ms" not in self.given:
            self.heartbeat_interval_ms = min(1000, self.session_timeout_ms // 3)
        if self.heartbeat_interval_ms >= self.session_timeout_ms:
            raise ConfigError("heartbeat.interval.ms must be less than session.timeout.ms.")

    def group(self, action: str) -> str:
        if self.group_id is None:
            raise ConfigError(f"{action} needs a group.id.")
        return self.group_id

    def undeclared(self, name: str, text: str) -> None:
        if name != "interceptor.classes":
            super().undeclared(name, text)
        elif text.strip():
            raise ConfigError(
                f"{name}={quote(text)} is not supported: kcli cannot load Java classes.",
                hint="In Python, pass Consumer(interceptors=[...]).",
            )
