"""Keep a topic's retention from deleting records that were moved to it: for age, or for size."""

import time
import warnings
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from kcli.client.admin import AdminClient
from kcli.client.admin.configs import Config
from kcli.client.errors import ClientWarning, DeadlineError
from kcli.common.errors import KcliError
from kcli.protocol.errors import ErrorCode, KafkaError

FOR_EVER = {"retention.ms": "-1"}
KAFKA_RETENTION = {"retention.ms": "604800000"}
# What we assume of a topic whose settings are hidden from us.
SHORT_RETENTION = {"retention.ms": "3600000"}

_ANY_SIZE = {"retention.bytes": "-1"}
# A record that has less than a tenth of its retention left, and less than this, is as good as gone.
_LAST_MS = 3_600_000
_VISIBLE_S = 10


def read_settings(admin: AdminClient, topic: str) -> dict[str, Config] | None:
    """None without the DescribeConfigs right, and empty if there is no such topic."""
    try:
        return admin.configs.describe("topic", [topic]).get(topic, {})
    except KafkaError as error:
        if error.code is not ErrorCode.TOPIC_AUTHORIZATION_FAILED:
            raise
        return None


def wait_for_settings(admin: AdminClient, topic: str) -> dict[str, Config] | None:
    """For a topic that exists, though the broker that we ask may not know of it yet."""
    deadline = time.monotonic() + _VISIBLE_S
    while (settings := read_settings(admin, topic)) == {}:
        if time.monotonic() > deadline:
            raise DeadlineError(f"The cluster shows no settings of topic {topic!r}.")
        time.sleep(0.05)
    return settings


def oldest_of(timestamps: Iterable[int | None]) -> int | None:
    """A record with no timestamp has -1, and ages from when it is stored."""
    return min((ms for ms in timestamps if ms is not None and ms >= 0), default=None)


def would_drop(settings: Mapping[str, str], timestamp_ms: int | None) -> bool:
    retention_ms = int(settings["retention.ms"])
    if timestamp_ms is None or retention_ms < 0 or not _deletes(settings):
        return False
    if settings.get("message.timestamp.type") == "LogAppendTime":
        return False
    left_ms = timestamp_ms + retention_ms - time.time_ns() // 1_000_000
    return left_ms < min(_LAST_MS, retention_ms // 10)


def say_kept(topic: str, oldest_ms: int) -> None:
    message = (
        f"Topic {topic!r} gets retention.ms=-1, so that it keeps its records, "
        f"which date back to {_date(oldest_ms)}."
    )
    warnings.warn(message, ClientWarning, stacklevel=1)


class Retention:
    """Lifts the retention of a topic that `is_ours`, and refuses old records for any other.

    `made_with` are the settings that we created it with, in case we may not read them back.
    """

    def __init__(
        self,
        admin: AdminClient,
        topic: str,
        *,
        is_ours: bool,
        made_with: Mapping[str, str] | None = None,
    ) -> None:
        self._admin, self._topic, self._is_ours = admin, topic, is_ours
        found = wait_for_settings(admin, topic)
        self.is_hidden = found is None
        self.settings = dict(made_with or {})
        self.settings |= {key: c.value for key, c in (found or {}).items() if c.value is not None}

    def admit(self, oldest_ms: int | None) -> None:
        """Call it before records are written. Raises KcliError if they would not stay."""
        if oldest_ms is None or not would_drop(SHORT_RETENTION | self.settings, oldest_ms):
            return
        topic, date = self._topic, _date(oldest_ms)
        if "retention.ms" not in self.settings:
            message = (
                f"Cannot read the settings of topic {topic!r} without the DescribeConfigs right. "
                f"Make sure that its retention.ms keeps records from {date}, or use --restamp."
            )
            warnings.warn(message, ClientWarning, stacklevel=1)
        elif self._is_ours and try_to_set(self._admin, topic, FOR_EVER):
            say_kept(topic, oldest_ms)
        else:
            raise KcliError(
                f"Topic {topic!r} would soon delete a record dated {date}: its retention.ms is "
                f"{self.settings['retention.ms']}.",
                hint="Give the records the present time with --restamp, or keep them with "
                f"`kafka-configs --alter --topic {topic} --add-config retention.ms=-1`.",
            )
        self.settings |= FOR_EVER

    def check_size(self, written_bytes: int) -> None:
        """Take the most that one partition was given. Raises KcliError if it would not stay."""
        topic, limit = self._topic, int(self.settings.get("retention.bytes", -1))
        if not 0 <= limit < written_bytes or not _deletes(self.settings):
            return
        if not (self._is_ours and try_to_set(self._admin, topic, _ANY_SIZE)):
            raise KcliError(
                f"Topic {topic!r} would soon delete the first records: a partition has taken more "
                f"than its retention.bytes of {limit}.",
                hint="Keep them with "
                f"`kafka-configs --alter --topic {topic} --add-config retention.bytes=-1`.",
            )
        self.settings |= _ANY_SIZE
        message = f"Topic {topic!r} gets retention.bytes=-1, as its records take more than {limit}."
        warnings.warn(message, ClientWarning, stacklevel=1)


def try_to_set(admin: AdminClient, topic: str, settings: Mapping[str, str]) -> bool:
    """False without the AlterConfigs right, or if the cluster's policy forbids it."""
    try:
        admin.configs.alter("topic", topic, settings)
    except KafkaError as error:
        if error.code not in (ErrorCode.TOPIC_AUTHORIZATION_FAILED, ErrorCode.POLICY_VIOLATION):
            raise
        return False
    return True


def _deletes(settings: Mapping[str, str]) -> bool:
    return "delete" in settings.get("cleanup.policy", "delete")


def _date(timestamp_ms: int) -> str:
    return datetime.fromtimestamp(timestamp_ms // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
