"""InitProducerId. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class InitProducerIdResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    producer_id: Int64 = -1
    producer_epoch: Int16 = 0


class InitProducerIdRequest(
    Request[InitProducerIdResponse], api=ApiKey.INIT_PRODUCER_ID, versions=(0, 5), flexible=2
):
    transactional_id: str | None = ""
    transaction_timeout_ms: Int32 = 0
    producer_id: Int64 = wire(-1, since=3)
    producer_epoch: Int16 = wire(-1, since=3)
