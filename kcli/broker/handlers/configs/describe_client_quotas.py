from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import CLUSTER, DESCRIBE_CONFIGS, Right
from kcli.config.settings import quote
from kcli.metadata.records import CLIENT_ID
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.describe_client_quotas import (
    ComponentData,
    DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
    EntityData,
    EntryData,
    ValueData,
)

EXACT, DEFAULT, ANY = range(3)


def refuse(
    ctx: RequestContext, request: DescribeClientQuotasRequest, error: KafkaError
) -> DescribeClientQuotasResponse:
    return DescribeClientQuotasResponse(
        error_code=error.code, error_message=error.message, entries=None
    )


@api(
    DescribeClientQuotasRequest,
    versions=(0, 1),
    rights=[Right(DESCRIBE_CONFIGS, CLUSTER)],
    error_response=refuse,
)
def handle(
    ctx: RequestContext, request: DescribeClientQuotasRequest
) -> DescribeClientQuotasResponse:
    """List the quotas that pass a filter. Users and addresses have none."""
    _check(request.components)
    entries: dict[str | None, EntryData] = {}
    for (client_id, key), rate in ctx.broker.image.quotas.items():
        if _passes(request, client_id):
            entity = EntityData(entity_type=CLIENT_ID, entity_name=client_id)
            entry = entries.setdefault(client_id, EntryData(entity=[entity]))
            entry.values.append(ValueData(key=key, value=rate))
    return DescribeClientQuotasResponse(entries=list(entries.values()))


def _check(components: list[ComponentData]) -> None:
    if len({each.entity_type for each in components}) < len(components):
        raise KafkaError(ErrorCode.INVALID_REQUEST, "The filter names an entity type twice.")
    for each in components:
        if each.entity_type not in (CLIENT_ID, "user", "ip"):
            message = f"Unknown entity type {quote(each.entity_type)}."
            raise KafkaError(ErrorCode.UNSUPPORTED_VERSION, message)
        if each.match_type not in (EXACT, DEFAULT, ANY):
            raise KafkaError(ErrorCode.INVALID_REQUEST, f"Unknown match type {each.match_type}.")
        if (each.match_type == EXACT) == (each.match is None):
            message = "An exact match needs a name, and no other match may have one."
            raise KafkaError(ErrorCode.INVALID_REQUEST, message)


def _passes(request: DescribeClientQuotasRequest, client_id: str | None) -> bool:
    if not request.components:
        return not request.strict
    return all(
        each.entity_type == CLIENT_ID and (each.match_type == ANY or each.match == client_id)
        for each in request.components
    )
