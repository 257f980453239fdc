"""DeleteTopics. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class DeletableTopicResult(Struct):
    name: str | None = wire(null_since=6)
    topic_id: Uuid = wire(since=6)
    error_code: Int16 = 0
    error_message: str | None = wire(None, since=5)


class DeleteTopicsResponse(Struct):
    throttle_time_ms: Int32 = 0
    responses: list[DeletableTopicResult] = wire()


class DeleteTopicState(Struct):
    name: str | None = None
    topic_id: Uuid = wire()


class DeleteTopicsRequest(
    Request[DeleteTopicsResponse], api=ApiKey.DELETE_TOPICS, versions=(1, 6), flexible=4
):
    topics: list[DeleteTopicState] = wire(since=6)
    topic_names: list[str] = wire(until=5)
    timeout_ms: Int32 = 0
