"""`kafka-consumer-groups --delete` and `--delete-offsets`. Each returns what it could not do."""

from kcli.client.admin import AdminClient
from kcli.client.admin.groups import nearest_group_hint
from kcli.commands.output.columns import Column, aligned
from kcli.commands.output.progress import ProgressBar
from kcli.commands.output.render import Renderer
from kcli.commands.output.terminal import Table
from kcli.operations.groups.history import forget_resets
from kcli.operations.selection import Selection, resolve
from kcli.protocol.errors import ErrorCode, KafkaError

_COLUMNS = (Column("TOPIC", 15, grows=True), Column("PARTITION", 10), Column("STATUS", 15))


def delete_groups(admin: AdminClient, out: Renderer, groups: list[str]) -> list[KafkaError]:
    deleted, failures = [], []
    with ProgressBar("Deleting", total=len(groups), unit="groups") as progress:
        for group in groups:
            try:
                admin.groups.delete(group)
                forget_resets(admin.session, group)
                deleted.append(group)
            except KafkaError as error:
                failures.append(_with_hint(admin, error, group))
            progress.advance()
    names = ", ".join(f"'{group}'" for group in deleted)
    if not failures:
        lines = [f"Deletion of requested consumer groups ({names}) was successful."]
    else:
        lines = [f"These consumer groups were deleted successfully: {names}"] if deleted else []
    out.show(plain=lines, data={"deleted": deleted})
    return failures


def delete_offsets(
    admin: AdminClient, out: Renderer, group: str, chosen: Selection
) -> list[KafkaError]:
    partitions = list(resolve(admin, chosen))
    try:
        failures = admin.group_offsets.delete(group, partitions)
    except KafkaError as error:
        raise _with_hint(admin, error, group) from None
    deleted = [partition for partition in partitions if partition not in failures]
    lines = [] if failures else [f"Request succeeded for deleting offsets from group {group}."]
    tables = []
    if deleted:
        lines += ["", *aligned(_COLUMNS, [(*partition, "Successful") for partition in deleted])]
        tables = [Table(["TOPIC", "PARTITION"], deleted, title=f"Deleted from group {group}")]
    out.show(plain=lines, tables=tables, data={"group": group, "deleted": deleted})
    return list(failures.values())


def _with_hint(admin: AdminClient, error: KafkaError, group: str) -> KafkaError:
    if error.code == ErrorCode.GROUP_ID_NOT_FOUND:
        error.hint = nearest_group_hint(admin.groups, group)
    return error
