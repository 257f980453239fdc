from collections.abc import Iterable

from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import CLUSTER, DESCRIBE_CONFIGS, Right
from kcli.metadata.records import Resource
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.list_config_resources import (
    ConfigResource,
    ListConfigResourcesRequest,
    ListConfigResourcesResponse,
)

_LOGGERS, _CLIENT_METRICS, _GROUPS = 8, 16, 32


@api(
    ListConfigResourcesRequest,
    versions=(0, 1),
    rights=[Right(DESCRIBE_CONFIGS, CLUSTER)],
    error_response=top_level_error,
)
def handle(ctx: RequestContext, request: ListConfigResourcesRequest) -> ListConfigResourcesResponse:
    """List the topics and brokers; nothing else has settings here. v0 asks for client metrics."""
    image = ctx.broker.image
    names: dict[int, Iterable[str]] = dict.fromkeys((_LOGGERS, _CLIENT_METRICS, _GROUPS), ())
    names |= {Resource.TOPIC: image.topics, Resource.BROKER: map(str, sorted(image.brokers))}
    kinds = dict.fromkeys(request.resource_types or names) if ctx.version else [_CLIENT_METRICS]
    if any(kind not in names for kind in kinds):
        return ListConfigResourcesResponse(error_code=ErrorCode.UNSUPPORTED_VERSION)
    resources = [
        ConfigResource(resource_name=name, resource_type=kind)
        for kind in kinds
        for name in names[kind]
    ]
    return ListConfigResourcesResponse(config_resources=resources)
