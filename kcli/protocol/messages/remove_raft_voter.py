"""RemoveRaftVoter. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class RemoveRaftVoterResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class RemoveRaftVoterRequest(
    Request[RemoveRaftVoterResponse], api=ApiKey.REMOVE_RAFT_VOTER, versions=(0, 0), flexible=0
):
    cluster_id: str | None = ""
    voter_id: Int32 = 0
    voter_directory_id: Uuid = wire()
