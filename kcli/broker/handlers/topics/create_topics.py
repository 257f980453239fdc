import logging

from kcli.broker.requests.api import Context, api
from kcli.config.describe import describe_topic
from kcli.config.topic import ACTED_ON
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.create_topics import (
    CreatableTopicConfigs,
    CreatableTopicResult,
    CreateTopicsRequest,
    CreateTopicsResponse,
)

logger = logging.getLogger(__name__)


@api(CreateTopicsRequest, 2, 7)
async def handle(ctx: Context, request: CreateTopicsRequest) -> CreateTopicsResponse:
    """Have the controller create topics. v5 returns their settings, as this broker sees them."""
    try:
        response = await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return CreateTopicsResponse(
            topics=[
                CreatableTopicResult(
                    name=t.name, error_code=error.code, error_message=error.message
                )
                for t in request.topics
            ]
        )
    given = {t.name: {c.name: c.value or "" for c in t.configs} for t in request.topics}
    for result in response.topics:
        if result.error_code:
            continue
        if idle := sorted(given[result.name].keys() - ACTED_ON):
            logger.warning("Topic %s: kcli does not act on %s", result.name, ", ".join(idle))
        if ctx.version >= 5:
            result.configs = _describe(ctx, given[result.name])
    return response


def _describe(ctx: Context, overrides: dict[str, str]) -> list[CreatableTopicConfigs]:
    entries = describe_topic(overrides, *ctx.broker.replicas.settings.dynamic(), ctx.broker.config)
    return [
        CreatableTopicConfigs(name=each.name, value=each.value, config_source=each.source)
        for each in entries
    ]
