"""A Kafka client on blocking sockets.

`producer`, `consumer` and `admin` are the three clients, and know nothing of each other. They
reach brokers through `network`, and `records` encodes and decodes for them. `offset_ranges` reads
a bounded part of a topic, and `copying` copies topics between clusters.
"""
