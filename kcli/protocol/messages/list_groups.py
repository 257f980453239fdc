"""ListGroups. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class ListedGroup(Struct):
    group_id: str = ""
    protocol_type: str = ""
    group_state: str = wire(since=4)
    group_type: str = wire(since=5)


class ListGroupsResponse(Struct):
    throttle_time_ms: Int32 = wire(since=1)
    error_code: Int16 = 0
    groups: list[ListedGroup] = wire()


class ListGroupsRequest(
    Request[ListGroupsResponse], api=ApiKey.LIST_GROUPS, versions=(0, 5), flexible=3
):
    states_filter: list[str] = wire(since=4)
    types_filter: list[str] = wire(since=5)
