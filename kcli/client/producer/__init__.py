"""The producer.

`Producer` puts records into the `RecordAccumulator`, which keeps a `PartitionQueue` of batches for
each partition. The `Sender` thread takes batches from there, and reports what brokers said of them.
"""

from kcli.client.producer.api import Producer
from kcli.client.producer.deliveries import BulkDelivery, Delivery

__all__ = ["BulkDelivery", "Delivery", "Producer"]
