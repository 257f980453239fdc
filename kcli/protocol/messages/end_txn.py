"""EndTxn. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class EndTxnResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    producer_id: Int64 = wire(-1, since=5)
    producer_epoch: Int16 = wire(-1, since=5)


class EndTxnRequest(Request[EndTxnResponse], api=ApiKey.END_TXN, versions=(0, 5), flexible=3):
    transactional_id: str = ""
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    committed: bool = False
