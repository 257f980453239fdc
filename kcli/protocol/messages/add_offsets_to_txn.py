"""AddOffsetsToTxn. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct


class AddOffsetsToTxnResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0


class AddOffsetsToTxnRequest(
    Request[AddOffsetsToTxnResponse], api=ApiKey.ADD_OFFSETS_TO_TXN, versions=(0, 4), flexible=3
):
    transactional_id: str = ""
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    group_id: str = ""
