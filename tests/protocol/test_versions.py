"""A newer Kafka's specs must not change unnoticed what kcli speaks.

The client sends the newest version that a message declares, and old brokers and clients need the
oldest. Change a range here once the code that uses the message has been checked against it.
"""

from tests.protocol.test_codec import requests

SPOKEN = """
    Produce:3-13 Fetch:4-18 ListOffsets:1-11 Metadata:0-13 OffsetCommit:2-10 OffsetFetch:1-10
    FindCoordinator:0-6 JoinGroup:0-9 Heartbeat:0-4 LeaveGroup:0-5 SyncGroup:0-5
    DescribeGroups:0-6 ListGroups:0-5 SaslHandshake:0-1 ApiVersions:0-5 CreateTopics:2-7
    DeleteTopics:1-6 DeleteRecords:0-2 InitProducerId:0-5 OffsetForLeaderEpoch:2-4
    AddPartitionsToTxn:0-5 AddOffsetsToTxn:0-4 EndTxn:0-5 WriteTxnMarkers:1-2
    TxnOffsetCommit:0-6 DescribeConfigs:1-4 AlterConfigs:0-2 AlterReplicaLogDirs:1-2
    DescribeLogDirs:1-5 SaslAuthenticate:0-2 CreatePartitions:0-3 DeleteGroups:0-3
    ElectLeaders:0-2 IncrementalAlterConfigs:0-1 AlterPartitionReassignments:0-1
    ListPartitionReassignments:0-0 OffsetDelete:0-0 DescribeClientQuotas:0-1
    AlterClientQuotas:0-1 DescribeUserScramCredentials:0-0 AlterUserScramCredentials:0-0
    DescribeQuorum:0-2 DescribeCluster:0-2 DescribeProducers:0-0 UnregisterBroker:0-0
    DescribeTransactions:0-0 ListTransactions:0-2 ConsumerGroupHeartbeat:0-1
    ConsumerGroupDescribe:0-1 ListConfigResources:0-1 DescribeTopicPartitions:0-0
"""


def test_the_versions_in_use_are_the_ones_that_were_checked():
    declared = {
        f"{cls.__name__.removesuffix('Request')}:{cls.VERSIONS[0]}-{cls.VERSIONS[1]}"
        for cls in requests()
    }
    assert set(SPOKEN.split()) - declared == set()
