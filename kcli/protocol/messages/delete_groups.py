"""DeleteGroups. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class DeletableGroupResult(Struct):
    group_id: str = ""
    error_code: Int16 = 0
    error_message: str | None = wire(None, since=3)


class DeleteGroupsResponse(Struct):
    throttle_time_ms: Int32 = 0
    results: list[DeletableGroupResult] = wire()


class DeleteGroupsRequest(
    Request[DeleteGroupsResponse], api=ApiKey.DELETE_GROUPS, versions=(0, 3), flexible=2
):
    groups_names: list[str] = wire()
