"""AddRaftVoter. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uint16, Uuid, wire


class AddRaftVoterResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class AddRaftVoterListener(Struct):
    name: str = ""
    host: str = ""
    port: Uint16 = 0


class AddRaftVoterRequest(
    Request[AddRaftVoterResponse], api=ApiKey.ADD_RAFT_VOTER, versions=(0, 1), flexible=0
):
    cluster_id: str | None = ""
    timeout_ms: Int32 = 0
    voter_id: Int32 = 0
    voter_directory_id: Uuid = wire()
    listeners: list[AddRaftVoterListener] = wire()
    ack_when_committed: bool = wire(True, since=1)
