from kcli.broker.requests.api import Context, api
from kcli.common.pending import Pending, start
from kcli.protocol.messages.write_txn_markers import WriteTxnMarkersRequest, WriteTxnMarkersResponse


@api(WriteTxnMarkersRequest, 1, 2)
def handle(ctx: Context, request: WriteTxnMarkersRequest) -> Pending[WriteTxnMarkersResponse]:
    """End transactions, for their coordinator or for an admin who aborts one by hand."""
    return start(ctx.broker.transactions.markers.write(request))
