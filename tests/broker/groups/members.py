"""Groups and members that a test moves by hand, one request at a time."""

import struct

from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for

OK = ErrorCode.none


def subscription(*names):
    topics = b"".join(struct.pack(">h", len(name)) + name.encode() for name in names)
    return struct.pack(">hi", 0, len(names)) + topics + struct.pack(">i", -1)


class Group:
    """`connect` opens a link to the coordinator. Durations are in seconds."""

    def __init__(self, id, connect):
        self.id, self.connect = id, connect
        self.link = connect()

    def member(self, **options):
        return Member(self, **options)

    def form(self, *members):
        """Bring `members`, the first of them leading, to a stable generation."""
        for count in range(1, len(members) + 1):
            members[count - 1].start_join()
            if count > 1:
                self.wait_for_size(count)
            for member in members[: count - 1]:
                member.start_join()
            for member in members[:count]:
                assert member.joined().error_code == OK
        self.assign(*members)
        return members

    def stable(self, size, **options):
        return self.form(*(self.member(**options) for _ in range(size)))

    def assign(self, leader, *others):
        """Sync, giving each member its own id as its assignment."""
        shares = {member.id: member.id.encode() for member in (leader, *others)}
        for member in (leader, *others):
            synced = member.sync(shares if member is leader else {})
            assert (synced.error_code, synced.assignment) == (OK, shares[member.id])

    def describe(self, version=5, **fields):
        return self.link.call("describe_groups", version, groups=[self.id], **fields).groups[0]

    def state(self):
        return self.describe().group_state

    def member_ids(self):
        return {member.member_id for member in self.describe().members}

    def wait_for_size(self, size):
        wait_for(lambda: len(self.member_ids()) == size)

    def listed(self, version=5, **filters):
        groups = self.link.call("list_groups", version, **filters).groups
        return next((group for group in groups if group.group_id == self.id), None)

    def delete(self, version=2):
        response = self.link.call("delete_groups", version, groups_names=[self.id])
        return response.results[0].error_code

    def remove(self, *leavers):
        """Each leaver is (member id, instance id). Returns the error of each."""
        members = [{"member_id": id, "group_instance_id": instance} for id, instance in leavers]
        response = self.link.call("leave_group", 5, group_id=self.id, members=members)
        assert response.error_code == OK
        return [member.error_code for member in response.members]

    def commit_fields(self, topic, offsets, metadata="", epoch=-1, **fields):
        common = {"committed_metadata": metadata, "committed_leader_epoch": epoch}
        partitions = [
            {"partition_index": index, "committed_offset": offset} | common
            for index, offset in offsets.items()
        ]
        topics = [{"name": topic.name, "topic_id": topic.id, "partitions": partitions}]
        return {"group_id": self.id, "topics": topics} | fields

    def commit(self, topic, offsets, version=9, **fields):
        """`offsets` maps partitions to offsets. Returns each partition's error, in that order."""
        fields = self.commit_fields(topic, offsets, **fields)
        errors = commit_errors(self.link.call("offset_commit", version, **fields))
        return [errors[index] for index in offsets]

    def fetch(self, topic=None, partitions=(0,), version=9):
        """With no topic, asks for all. Returns the part of the response that is this group's."""
        topics = None
        if topic:
            topics = [{"name": topic.name, "topic_id": topic.id, "partition_indexes": partitions}]
        asked = {"group_id": self.id, "topics": topics}
        response = self.link.call("offset_fetch", version, groups=[asked], **asked)
        return response.groups[0] if version >= 8 else response

    def offsets(self):
        response = self.fetch()
        assert response.error_code == OK
        return {
            (topic.name, partition.partition_index): partition.committed_offset
            for topic in response.topics
            for partition in topic.partitions
        }

    def delete_offsets(self, topic, *partitions):
        """Returns the request's error, and each partition's."""
        topics = [{"name": topic.name, "partitions": [{"partition_index": p} for p in partitions]}]
        response = self.link.call("offset_delete", 0, group_id=self.id, topics=topics)
        return response.error_code, commit_errors(response)


def commit_errors(response):
    return {p.partition_index: p.error_code for topic in response.topics for p in topic.partitions}


class Member:
    def __init__(
        self,
        group,
        *,
        version=9,
        instance=None,
        protocols=None,
        protocol_type="consumer",
        session=30,
        rebalance=30,
    ):
        self.group, self.link = group, group.connect()
        self.version, self.instance = version, instance
        self.protocol_type = protocol_type
        self.protocols = {"range": subscription()} if protocols is None else protocols
        self.session, self.rebalance = session, rebalance
        self.id, self.generation = "", -1

    def identity(self):
        return {
            "group_id": self.group.id,
            "member_id": self.id,
            "group_instance_id": self.instance,
            "generation_id": self.generation,
        }

    def send_join(self):
        self.link.send(
            "join_group",
            self.version,
            session_timeout=self.session,
            rebalance_timeout=self.rebalance,
            protocol_type=self.protocol_type,
            protocols=[{"name": name, "metadata": data} for name, data in self.protocols.items()],
            **self.identity(),
        )

    def joined(self):
        response = self.link.receive()
        if response.error_code in (OK, ErrorCode.member_id_required):
            self.id, self.generation = response.member_id, response.generation_id
        return response

    def try_join(self):
        self.send_join()
        return self.joined()

    def get_id(self):
        assert self.try_join().error_code == ErrorCode.member_id_required

    def start_join(self):
        if not self.id and self.version >= 4 and self.instance is None:
            self.get_id()
        self.send_join()

    def join(self):
        self.start_join()
        return self.joined()

    def start_sync(self, shares=None, version=3, **fields):
        assignments = [{"member_id": id, "assignment": data} for id, data in (shares or {}).items()]
        self.link.send("sync_group", version, assignments=assignments, **self.identity() | fields)

    def sync(self, shares=None, version=3, **fields):
        self.start_sync(shares, version, **fields)
        return self.link.receive()

    def heartbeat(self, version=4, **fields):
        return self.link.call("heartbeat", version, **self.identity() | fields).error_code

    def leave(self, version=2):
        response = self.link.call(
            "leave_group", version, members=[self.identity()], **self.identity()
        )
        return response.error_code or (response.members[0].error_code if version >= 3 else OK)

    def commit(self, topic, offset, version=9, **fields):
        identity = self.identity() | {"generation_id_or_member_epoch": self.generation}
        return self.group.commit(topic, {0: offset}, version, **identity | fields)[0]
