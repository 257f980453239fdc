"""Where a read of committed records ends, and whether an open transaction keeps some from it."""

from collections.abc import Mapping
from contextlib import ExitStack

from kcli.client.copying.clients import OPEN_TRANSACTION_HINT, ClusterClients
from kcli.client.offset_ranges import Offsets, RangeScan
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition


def committed_ends(
    properties: Mapping[str, str], stable: Offsets
) -> tuple[Offsets, KcliError | None]:
    """Return how far to read, and the failure to end with if that leaves records behind.

    `stable` is where each partition's first open transaction begins, or else its end.
    """
    with ExitStack() as stack:
        clients = ClusterClients(properties, stack, committed=False)
        ends = clients.offset_lookup.ends(stable)
        if not (held := [p for p in stable if _hides_records(clients, p, stable[p], ends[p])]):
            return stable, None
        reached, cause = clients.stable_ends(held, lambda: False)
    message = f"{cause} The records after it were not read."
    return stable | reached, KcliError(message, hint=OPEN_TRANSACTION_HINT) if cause else None


def _hides_records(
    clients: ClusterClients, partition: TopicPartition, start: int, end: int
) -> bool:
    """Whether these offsets hold more than open transactions. A gap is the end of one."""
    scan = RangeScan(clients.consumer, {partition: start}, {partition: end})
    while not scan.finished:
        for batch in scan.poll():
            if not batch._fetched.header.is_transactional or batch.offsets[0] > start:
                return True
            start = batch.offsets[-1] + 1
    return start < end
