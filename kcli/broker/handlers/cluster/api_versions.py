from collections.abc import Iterable, Mapping

from kcli.broker.requests.api import Api, Context, api
from kcli.protocol.apis import ApiKey
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.api_versions import (
    ApiVersion,
    ApiVersionsRequest,
    ApiVersionsResponse,
    FinalizedFeatureKey,
    SupportedFeatureKey,
)

# Features never change while a broker runs.
FEATURES_EPOCH = 1
OLDEST_METADATA_VERSION, METADATA_VERSION = 7, 33  # As in Kafka 4.4.
_TRANSACTIONS_V2 = {ApiKey.PRODUCE: 12, ApiKey.END_TXN: 5, ApiKey.TXN_OFFSET_COMMIT: 5}


@api(ApiVersionsRequest, 0, 5)
def handle(ctx: Context, request: ApiVersionsRequest) -> ApiVersionsResponse:
    """List what is served. v5 lets a client check that it has reached the node it meant to."""
    if (request.cluster_id is None) != (request.node_id == -1):
        return ApiVersionsResponse(error_code=ErrorCode.INVALID_REQUEST)
    meant = (request.cluster_id, request.node_id)
    if request.cluster_id is not None and meant != (
        ctx.broker.image.cluster.cluster_id,
        ctx.broker.id,
    ):
        return ApiVersionsResponse(error_code=ErrorCode.REBOOTSTRAP_REQUIRED)
    response = advertise(ctx.broker.apis.values())
    response.finalized_features_epoch = FEATURES_EPOCH
    for name, (oldest, level) in _features(ctx.broker.apis).items():
        if oldest or ctx.version >= 4:  # Older clients cannot read a range that starts at 0.
            response.supported_features.append(
                SupportedFeatureKey(name=name, min_version=oldest, max_version=level)
            )
        if level:
            response.finalized_features.append(
                FinalizedFeatureKey(name=name, min_version_level=level, max_version_level=level)
            )
    return response


def _features(apis: Mapping[int, Api]) -> dict[str, tuple[int, int]]:
    """Each feature's oldest level, and the one in force, which withdrawn APIs may lower."""
    bumps_epochs = all(
        key in apis and apis[key].max_version >= since for key, since in _TRANSACTIONS_V2.items()
    )
    return {
        "eligible.leader.replicas.version": (0, 1),
        "group.version": (0, 1 if ApiKey.CONSUMER_GROUP_HEARTBEAT in apis else 0),
        "metadata.version": (OLDEST_METADATA_VERSION, METADATA_VERSION),
        "transaction.version": (0, 2 if bumps_epochs else 1),
    }


def advertise(apis: Iterable[Api], error_code: int = 0) -> ApiVersionsResponse:
    keys = [
        ApiVersion(
            api_key=each.request.API, min_version=each.min_version, max_version=each.max_version
        )
        for each in sorted(apis, key=lambda each: each.request.API)
        if isinstance(each.request.API, ApiKey)
    ]
    return ApiVersionsResponse(error_code=error_code, api_keys=keys)
