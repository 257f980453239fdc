"""Administration of a cluster, by subject."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

from kcli.client.admin.session import AdminSession, AdminSettings

if TYPE_CHECKING:
    from kcli.client.admin.cluster import Cluster
    from kcli.client.admin.configs import Configs
    from kcli.client.admin.credentials import Credentials
    from kcli.client.admin.group_offsets import GroupOffsets
    from kcli.client.admin.groups import Groups
    from kcli.client.admin.log_dirs import LogDirs
    from kcli.client.admin.offsets import Offsets
    from kcli.client.admin.partitions import Partitions
    from kcli.client.admin.quotas import Quotas
    from kcli.client.admin.records import Records
    from kcli.client.admin.topics import Topics
    from kcli.client.admin.transactions import Transactions


class Admin:
    """Manages a kcli or Apache Kafka cluster. It takes Kafka's property names.

        with Admin({"bootstrap.servers": "localhost:9092"}) as admin:
            admin.topics.create("orders", partitions=3)

    It connects on first use, and is for one thread at a time. Calls retry what can be retried for
    `default.api.timeout.ms`, and raise a `KcliError`. Each subject is imported when it is first
    used, which keeps the tools quick to start.
    """

    def __init__(self, properties: Mapping[str, object] | None = None) -> None:
        self._session = AdminSession(AdminSettings(properties))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._session.close()

    @cached_property
    def cluster(self) -> "Cluster":
        from kcli.client.admin.cluster import Cluster

        return Cluster(self._session)

    @cached_property
    def topics(self) -> "Topics":
        from kcli.client.admin.topics import Topics

        return Topics(self._session)

    @cached_property
    def configs(self) -> "Configs":
        from kcli.client.admin.configs import Configs

        return Configs(self._session)

    @cached_property
    def partitions(self) -> "Partitions":
        from kcli.client.admin.partitions import Partitions

        return Partitions(self._session)

    @cached_property
    def log_dirs(self) -> "LogDirs":
        from kcli.client.admin.log_dirs import LogDirs

        return LogDirs(self._session)

    @cached_property
    def offsets(self) -> "Offsets":
        from kcli.client.admin.offsets import Offsets

        return Offsets(self._session)

    @cached_property
    def groups(self) -> "Groups":
        from kcli.client.admin.groups import Groups

        return Groups(self._session)

    @cached_property
    def group_offsets(self) -> "GroupOffsets":
        from kcli.client.admin.group_offsets import GroupOffsets

        return GroupOffsets(self)

    @cached_property
    def records(self) -> "Records":
        from kcli.client.admin.records import Records

        return Records(self._session)

    @cached_property
    def transactions(self) -> "Transactions":
        from kcli.client.admin.transactions import Transactions

        return Transactions(self._session)

    @cached_property
    def quotas(self) -> "Quotas":
        from kcli.client.admin.quotas import Quotas

        return Quotas(self._session)

    @cached_property
    def credentials(self) -> "Credentials":
        from kcli.client.admin.credentials import Credentials

        return Credentials(self._session)
