"""The consumer.

`Consumer` runs on its caller's thread. It reads through a `Fetcher`, which keeps a `FetchCursor`
for each partition. `GroupMembership` is the thread that joins a group and sends its heartbeats,
and the `Rebalancer` acts on what it learns.
"""

from kcli.client.consumer.api import Consumer

__all__ = ["Consumer"]
