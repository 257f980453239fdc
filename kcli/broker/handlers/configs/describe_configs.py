from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DESCRIBE_CONFIGS, config_rights
from kcli.config.describe import (
    ConfigEntry,
    describe_broker,
    describe_cluster_defaults,
    describe_topic,
)
from kcli.config.settings import quote
from kcli.metadata.names import name_fault
from kcli.metadata.records import Resource
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResourceResult,
    DescribeConfigsResponse,
    DescribeConfigsResult,
    DescribeConfigsSynonym,
)


def refuse(
    ctx: RequestContext, request: DescribeConfigsRequest, error: KafkaError
) -> DescribeConfigsResponse:
    results = [
        DescribeConfigsResult(
            resource_type=each.resource_type,
            resource_name=each.resource_name,
            error_code=error.code,
            error_message=error.message,
        )
        for each in request.resources
    ]
    return DescribeConfigsResponse(results=results)


@api(
    DescribeConfigsRequest,
    versions=(1, 4),
    rights=config_rights(DESCRIBE_CONFIGS),
    error_response=refuse,
)
def handle(ctx: RequestContext, request: DescribeConfigsRequest) -> DescribeConfigsResponse:
    """Describe the settings of topics, of this broker, or the cluster's dynamic defaults."""
    response = DescribeConfigsResponse()
    for resource in request.resources:
        kind, name, keys = (
            resource.resource_type,
            resource.resource_name,
            resource.configuration_keys,
        )
        result = DescribeConfigsResult(resource_type=kind, resource_name=name)
        try:
            entries = [each for each in _entries(ctx, kind, name) if not keys or each.name in keys]
            result.configs = [_to_wire(entry, request) for entry in entries]
        except KafkaError as error:
            result.error_code, result.error_message = error.code, error.message
        response.results.append(result)
    return response


def _entries(ctx: RequestContext, kind: int, name: str) -> list[ConfigEntry]:
    broker = ctx.broker
    own, cluster = broker.replicas.settings.dynamic()
    if kind == Resource.TOPIC:
        if fault := name_fault(name):
            message = f"The topic name {quote(name)} is invalid: {fault}."
            raise KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, message)
        if name not in broker.image.topics:
            raise KafkaError(
                ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Topic '{name}' does not exist."
            )
        return describe_topic(broker.image.configs.of(kind, name), own, cluster, broker.config)
    if kind != Resource.BROKER:
        raise KafkaError(ErrorCode.INVALID_REQUEST, "Only topics and brokers have settings here.")
    if name not in ("", str(broker.id)):
        message = f"This is broker {broker.id}; ask broker {quote(name)} about itself."
        raise KafkaError(ErrorCode.INVALID_REQUEST, message)
    return (
        describe_broker(own, cluster, broker.config) if name else describe_cluster_defaults(cluster)
    )


def _to_wire(entry: ConfigEntry, request: DescribeConfigsRequest) -> DescribeConfigsResourceResult:
    return DescribeConfigsResourceResult(
        name=entry.name,
        value=entry.value,
        read_only=entry.read_only,
        config_source=entry.source,
        is_sensitive=entry.sensitive,
        synonyms=[
            DescribeConfigsSynonym(name=name, value=value, source=source)
            for name, value, source in (entry.synonyms if request.include_synonyms else ())
        ],
        config_type=entry.type_code,
        documentation=entry.documentation if request.include_documentation else None,
    )
