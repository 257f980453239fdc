from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import CLUSTER, CLUSTER_ACTION, Right
from kcli.common.pending import Pending
from kcli.protocol.internal.replica_fetch import ReplicaFetchRequest, ReplicaFetchResponse


@api(
    ReplicaFetchRequest,
    versions=(0, 0),
    rights=[Right(CLUSTER_ACTION, CLUSTER)],
    error_response=top_level_error,
)
def handle(ctx: RequestContext, request: ReplicaFetchRequest) -> Pending[ReplicaFetchResponse]:
    """Serve a follower. This API is kcli's own, and is not advertised."""
    return ctx.broker.replicas.fetch_for_follower(request)
