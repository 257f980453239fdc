from kcli.broker.requests.api import Context, api
from kcli.common.pending import Pending
from kcli.protocol.internal.replica_fetch import ReplicaFetchRequest, ReplicaFetchResponse


@api(ReplicaFetchRequest, 0, 0)
def handle(ctx: Context, request: ReplicaFetchRequest) -> Pending[ReplicaFetchResponse]:
    """Serve a follower. This API is kcli's own, and is not advertised."""
    return ctx.broker.replicas.fetch_for_follower(request)
