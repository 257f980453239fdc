"""`kcli.Admin`: an `AdminClient`, with the workflows that programs may call."""

from functools import cached_property
from typing import TYPE_CHECKING

from kcli.client.admin import AdminClient

if TYPE_CHECKING:
    from kcli.operations.groups.admin_subjects import GroupOffsetsWithResets, GroupsWithHistory


class Admin(AdminClient):
    """Manages a kcli or Apache Kafka cluster. It takes Kafka's property names.

        with Admin({"bootstrap.servers": "localhost:9092"}) as admin:
            admin.topics.create("orders", partitions=3)

    It connects on first use, and is for one thread at a time. Calls retry what can be retried for
    `default.api.timeout.ms`, and raise a `KcliError`.
    """

    @cached_property
    def groups(self) -> "GroupsWithHistory":
        from kcli.operations.groups.admin_subjects import GroupsWithHistory

        return GroupsWithHistory(self.session)

    @cached_property
    def group_offsets(self) -> "GroupOffsetsWithResets":
        from kcli.operations.groups.admin_subjects import GroupOffsetsWithResets

        return GroupOffsetsWithResets(self)
