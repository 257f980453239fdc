"""What handlers tell clients about where partitions are, also in a refusal (KIP-951)."""

from kcli.broker.requests.api import RequestContext
from kcli.metadata.records import NO_LEADER, BrokerRecord, PartitionRecord
from kcli.protocol.errors import ErrorCode
from kcli.protocol.internal.control import Endpoint

# With these codes, a response may say who leads now.
MOVED = (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.FENCED_LEADER_EPOCH)


def reachable_brokers(ctx: RequestContext) -> dict[int, tuple[BrokerRecord, Endpoint]]:
    """The live brokers that have the listener which this client uses."""
    return {
        broker.id: (broker, endpoint)
        for broker in ctx.broker.image.brokers.live()
        if (endpoint := broker.endpoint(ctx.session.listener))
    }


def leader_of(
    ctx: RequestContext, state: PartitionRecord | None
) -> tuple[BrokerRecord, Endpoint] | None:
    if state is None or state.leader == NO_LEADER:
        return None
    return reachable_brokers(ctx).get(state.leader)
